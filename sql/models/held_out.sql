-- Only the held-out rows, if there are any: scores on the others would flatter the model.
QUALIFY $marks::BOOLEAN OR NOT bool_or($marks::BOOLEAN IS TRUE) OVER ()
