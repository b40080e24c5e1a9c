-- The driver sends a bit for each row, in the first row of its result. No join is needed, and the order stays.
get_bit((SELECT any_value($bits)::BIT FROM __dbmine_answer), __dbmine_place::INTEGER) = 1
