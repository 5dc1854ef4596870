"""Decoding images on a GPU. DALI is imported at the first batch, and by no other package."""
