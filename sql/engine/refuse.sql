-- Fails while binding, with the message alone. An exception raised in a UDF would come wrapped in more text.
FROM query(error($message))
