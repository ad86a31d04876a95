-- Empty the write-ahead log, which would otherwise be replayed on the file that takes the store's place.
CHECKPOINT;
