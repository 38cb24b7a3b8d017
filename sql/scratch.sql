-- Reads nothing; makes the database cheap to write, since it is thrown away after one run.
SET force_compression = 'uncompressed';
SET fsync_mode = 'none';
SET checkpoint_threshold = '1TB';
PRAGMA disable_checkpoint_on_shutdown;
