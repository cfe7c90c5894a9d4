-- Redshift's = ignores trailing blanks, so names are compared a second time with an end mark.
DELETE FROM {table} USING "_changed"
WHERE "_changed".dataset = {dataset}
    AND "_changed".source_file = {table}.source_file
    AND "_changed".source_file || '/' = {table}.source_file || '/'
