coalesce($near + $step * (nullif($far::DOUBLE, 'NaN') - $near), $near)::$type
