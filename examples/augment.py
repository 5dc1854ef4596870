"""An augmentation to look at: `fastread preview examples/augment.py:source`.

It reads the two photos that ship with scikit-learn, which credits them to the Flickr user
danielbuechele, under CC BY 2.0. To try it on your own, run
`fastread preview photos/ examples/augment.py:image`.
"""

from pathlib import Path

import fastread as fr

steps = [fr.aug.RandAugment(2, 9), fr.aug.Erase(p=0.25)]
image = fr.Image(160, crop="random", flip=True, augment=steps, copies=6)


def source() -> fr.Source:
    import sklearn.datasets

    return fr.files(str(Path(sklearn.datasets.__file__).parent / "images/*.jpg"), image).repeat(2)
