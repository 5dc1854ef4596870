"""Reading the metadata of a prepared TFDS dataset. Nothing here opens a shard."""
