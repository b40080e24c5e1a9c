-- A text's words: lower-cased runs of letters and digits. Chinese, Japanese and Korean runs give their bigrams.
CASE WHEN NOT regexp_matches($text, '[$cjk]') THEN regexp_extract_all(lower(nfc_normalize($text)), '[\pL\pN\pM]+')
ELSE flatten([
    CASE WHEN regexp_matches(run, '^[$cjk]{2}') THEN regexp_extract_all(run, '..') || regexp_extract_all(run[2:], '..')
    ELSE [run] END
    FOR run IN regexp_extract_all(lower(nfc_normalize($text)), '[$cjk]+|(?:[^\PL$cjk]|[^\PN$cjk]|\pM)+')
]) END
