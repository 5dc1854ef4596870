"""Working out features from a sample of the records."""

from dataclasses import dataclass, replace

from fastread import _native
from fastread._base.checks import whole_number
from fastread._base.redaction import redacted, redacts_errors
from fastread._errors import DataError
from fastread._features.feature import Feature
from fastread._features.sequence import Sequence
from fastread._features.value_lists import Bytes, Float, Int64, ValueList
from fastread._net.http import Http
from fastread._net.network import Network
from fastread._paths.expand import Paths
from fastread._rows.file_sets import FileSet, record_files
from fastread._sources.containers import with_records
from fastread._sources.infer_members import array_features, survey_members, under_usual_keys

_FEATURES: dict[str, type[ValueList]] = {"Int64": Int64, "Float": Float, "Bytes": Bytes, "": Bytes}


@redacts_errors
def infer_features(
    paths: Paths, *, samples: int = 10_000, http: Http | None = None
) -> dict[str, Feature]:
    """Returns a feature for each key in a sample of the records. Its `repr` can be pasted.

    The files may be TFRecords, ArrayRecord files or WebDataset tars; their content tells which.
    A key with the same number of values in every sampled record gets that shape, and any other is
    ragged. One that never has a type is ragged `Bytes`. The sample is taken from the starts of
    files spread over `paths`, and stops at `samples` records or 512 MiB.

    >>> features = fr.infer_features("train.tfrecord")
    >>> features["label"], features["tokens"]
    (fr.Int64(), fr.Int64(shape=(None,)))
    """
    samples, network = whole_number("samples", samples, 1), Network(http)

    def inferred(container: str, files: list[str]) -> dict[str, Feature]:
        return survey(record_files(container, files, network), samples).expect_features(files[0])

    return with_records(paths, network, inferred)


@dataclass(frozen=True)
class Surveyed:
    """What a sample of records holds."""

    records: int
    keys: "_native.Survey"
    list_keys: "_native.Survey"
    """Those of SequenceExamples' feature lists."""
    features: dict[str, Feature]

    def expect_features(self, path: str) -> dict[str, Feature]:
        """Returns `features`. If there are none, it raises DataError about `path`."""
        if not self.features:
            problem = (
                "no record has any Example feature; read other kinds of record with Record()"
                if self.records
                else "there are no records to infer features from; check the path"
            )
            raise DataError(f"{redacted(path)}: {problem}", redacted(path))
        return self.features


def survey(records: FileSet, samples: int) -> Surveyed:
    """Reads up to `samples` records from the starts of the files."""
    if records.record_kind.has_feature_lists:
        count, keys, list_keys = records.native.survey(samples)
        return Surveyed(count, keys, list_keys, _features_from(keys, list_keys))
    glimpses = under_usual_keys(records.native.glimpse_sample(samples))
    keys = survey_members(glimpses)
    arrays = {key_name(key): array for key, array in array_features(glimpses).items()}
    return Surveyed(len(glimpses), keys, {}, _features_from(keys, {}) | arrays)


def _features_from(keys: "_native.Survey", list_keys: "_native.Survey") -> dict[str, Feature]:
    features: dict[str, Feature] = {key_name(key): _feature(*seen) for key, seen in keys.items()}
    for key, seen in list_keys.items():
        name, step = key_name(key), _feature(*seen)
        while name in features:
            name, step = f"{name}_list", replace(step, key=key_name(key))
        features[name] = Sequence(step)
    return features


def key_name(key: bytes) -> str:
    """Returns a stored key as a feature takes it."""
    return key.decode("utf-8", "surrogateescape")


def _feature(kind: str, fewest: int, most: int, _records: int) -> ValueList:
    fixed = fewest == most and most > 0
    return _FEATURES[kind]((None,) if not fixed else () if most == 1 else (most,))
