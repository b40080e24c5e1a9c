-- Which pages of a site matter most? Run with: dbmine examples/pagerank.sql

CREATE TABLE pages(id, title) AS
VALUES (1, 'Home'), (2, 'Shop'), (3, 'Blog'), (4, 'Checkout'), (5, 'A post'), (6, 'Contact'), (7, 'Old offers');

CREATE TABLE links(src, dst) AS
VALUES (1, 2), (1, 3), (1, 6), (2, 1), (2, 4), (3, 1), (3, 5), (5, 2), (5, 3), (6, 1);

-- `nodes` brings in the page that has no links.
SELECT title, rank
FROM pagerank(links, nodes := pages) JOIN pages ON node = pages.id
ORDER BY rank DESC, title;

-- The same site as a reader of the blog sees it.
SELECT title, rank
FROM pagerank(links, personalize := [3]) JOIN pages ON node = pages.id
ORDER BY rank DESC, title;
