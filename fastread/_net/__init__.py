"""URLs and buckets. The engine downloads; this package lists buckets and finds credentials."""
