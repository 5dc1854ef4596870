"""Resuming where the trainer resumes.

Keras, Lightning and Hugging Face's `Trainer` restore their own count of epochs, but often do not
tell the dataset, which would then replay its first epochs. So a dataset looks that count up in the
trainer's frame on the call stack, when a loop begins. With no trainer there, nothing changes.
"""
