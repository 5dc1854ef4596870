"""On PYTHONPATH, this keeps TensorFlow from importing Keras, and with it JAX and scikit-learn."""

raise ImportError("this program runs without Keras")
