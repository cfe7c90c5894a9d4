-- Breaks NOT NULL, and so rolls the batch back, if a later loader has already committed.
UPDATE careplus_loader SET turn = CASE WHEN turn <= {turn} THEN {turn} END
