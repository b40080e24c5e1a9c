-- An interval makes a date into a timestamp, which has a shorter range. But the calendar repeats every 146,097 days.
$days - $days % 146097 + ((DATE '1970-01-01' + ($days % 146097)::INTEGER + $gap)::DATE - DATE '1970-01-01')
