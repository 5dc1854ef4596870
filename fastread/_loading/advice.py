"""What to try for each bottleneck that `Loader.stats` can name."""

ADVICE = {
    "read": "Reading and checksums set the pace. For small records, try streaming with window=.",
    "inflate": "Store the records uncompressed, or in more files, since one thread inflates each.",
    "shuffle": "One thread runs the window. Uncompressed files with no window= use them all.",
    "parse": "Finding the keys costs most. Fewer, longer features for each record are faster.",
    "decode": "Ask only for the features that you need. For images, try Loader(cache=), smaller "
    "files or more cores, or Image(device='gpu'), with a lower cpu_share if it has one.",
    "mixup": "Mixing sets the pace. Use a smaller dtype, such as bfloat16, or more cores.",
    "storage": "Storage sets the pace. Stream small records with window=, or use a local disk.",
    "download": "The network sets the pace. Try Http(cache=...), or a larger buffer_bytes.",
    "map": "The function of a map sets the pace. Use Image's options and fr.aug where they do.",
    "collate": "The function of collate= sets the pace. Do less in it, or if it is thread-safe, "
    "raise collate_threads.",
    "gpu": "The GPU's decoder sets the pace. Try a higher cpu_share, which `fastread bench` finds, "
    "another hw_decoder_load, or larger batches.",
    "upload": "Pinning and copying set the pace. Use a smaller dtype, such as uint8 or bfloat16.",
    "consumer": "The loader keeps up with your code. If that code does little, try a larger batch.",
}
