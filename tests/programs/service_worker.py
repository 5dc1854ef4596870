"""A tf.data service worker, which has loaded the op library and nothing else of fastread's."""

import sys

import tensorflow as tf

tf.load_op_library(sys.argv[2])
service = tf.data.experimental.service
worker = service.WorkerServer(service.WorkerConfig(sys.argv[1], worker_address="localhost:%port%"))
print("ready", flush=True)
worker.join()
