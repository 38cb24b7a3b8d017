-- Reads all_files; makes logs, the table that the user's own query sees.
CREATE OR REPLACE VIEW logs AS
SELECT *, getvariable('file_names')[file_of(_origin) + 1] AS _file FROM all_files;
