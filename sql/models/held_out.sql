-- Only the held-out rows, if there are any: scores on the others would flatter the model.
QUALIFY $mark OR NOT bool_or($mark IS TRUE) OVER ()
