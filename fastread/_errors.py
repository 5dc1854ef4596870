"""The error and the warning for bad data."""


class DataError(Exception):
    """A file or record that cannot be read as asked. The message gives the place and the cure.

    Attributes:
        path: The file.
        offset: Where the record starts. In a compressed file this counts uncompressed bytes.
        index: The record's number within that file, from 0; or the row of a whole file.
        key: The key of the value at fault.

    Any but `path` is `None` where it does not apply.

    >>> try:
    ...     fr.tfrecords("train.tfrecord", fr.Float(key="label"))[3]
    ... except fr.DataError as error:
    ...     print(error.path, error.index, error.key)
    train.tfrecord 3 label
    """

    def __init__(
        self,
        message: str,
        path: str | None = None,
        offset: int | None = None,
        index: int | None = None,
        key: str | None = None,
    ) -> None:
        super().__init__(message)
        self.path = path
        self.offset = offset
        self.index = index
        self.key = key


class DataWarning(UserWarning):
    """Data was left out or replaced, and reading goes on.

    >>> warnings.simplefilter("default", fr.DataWarning)
    """
