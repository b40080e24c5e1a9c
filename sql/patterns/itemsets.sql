SELECT $groups items, count, count::DOUBLE / baskets AS support
FROM $result
