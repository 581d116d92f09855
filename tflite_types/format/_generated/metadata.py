"""Generated from schema/metadata.fbs by schema/generate.py. Do not edit."""

# fmt: off
from __future__ import annotations

from collections.abc import Sequence

from tflite_types.format.table import (
    NO_ARRAY, NO_ITEMS, NO_TEXT, Array, Field, Kind, OpenEnum, Table,
)

IDENTIFIER = b'M001'


class AssociatedFileType(OpenEnum):
    UNKNOWN = 0
    DESCRIPTIONS = 1
    TENSOR_AXIS_LABELS = 2
    TENSOR_VALUE_LABELS = 3
    TENSOR_AXIS_SCORE_CALIBRATION = 4
    VOCABULARY = 5
    SCANN_INDEX_FILE = 6


class BoundingBoxType(OpenEnum):
    UNKNOWN = 0
    BOUNDARIES = 1
    UPPER_LEFT = 2
    CENTER = 3


class ColorSpaceType(OpenEnum):
    UNKNOWN = 0
    RGB = 1
    GRAYSCALE = 2


class CoordinateType(OpenEnum):
    RATIO = 0
    PIXEL = 1


class ScoreTransformationType(OpenEnum):
    IDENTITY = 0
    LOG = 1
    INVERSE_LOGISTIC = 2


class AssociatedFile(Table):
    __slots__ = ('description', 'locale', 'name', 'type', 'version')
    FIELDS = (
        Field("name", 0, Kind.STRING, NO_TEXT),
        Field("description", 1, Kind.STRING, NO_TEXT),
        Field("type", 2, Kind.SCALAR, AssociatedFileType.UNKNOWN, dtype="i1", enum=AssociatedFileType),
        Field("locale", 3, Kind.STRING, NO_TEXT),
        Field("version", 4, Kind.STRING, NO_TEXT),
    )

    def __init__(
        self,
        name: str = NO_TEXT,
        description: str = NO_TEXT,
        type: AssociatedFileType = AssociatedFileType.UNKNOWN,
        locale: str = NO_TEXT,
        version: str = NO_TEXT,
    ) -> None:
        self.name = name
        self.description = description
        self.type = type
        self.locale = locale
        self.version = version


class AudioProperties(Table):
    __slots__ = ('channels', 'sample_rate')
    FIELDS = (
        Field("sample_rate", 0, Kind.SCALAR, 0, dtype="<u4"),
        Field("channels", 1, Kind.SCALAR, 0, dtype="<u4"),
    )

    def __init__(
        self,
        sample_rate: int = 0,
        channels: int = 0,
    ) -> None:
        self.sample_rate = sample_rate
        self.channels = channels


class BoundingBoxProperties(Table):
    __slots__ = ('coordinate_type', 'index', 'type')
    FIELDS = (
        Field("index", 0, Kind.TUPLE, NO_ITEMS, dtype="<u4"),
        Field("type", 1, Kind.SCALAR, BoundingBoxType.UNKNOWN, dtype="i1", enum=BoundingBoxType),
        Field("coordinate_type", 2, Kind.SCALAR, CoordinateType.RATIO, dtype="i1", enum=CoordinateType),
    )

    def __init__(
        self,
        index: tuple[int, ...] = NO_ITEMS,
        type: BoundingBoxType = BoundingBoxType.UNKNOWN,
        coordinate_type: CoordinateType = CoordinateType.RATIO,
    ) -> None:
        self.index = index
        self.type = type
        self.coordinate_type = coordinate_type


class FeatureProperties(Table):
    __slots__ = ()


class ValueRange(Table):
    __slots__ = ('max', 'min')
    FIELDS = (
        Field("min", 0, Kind.SCALAR, 0, dtype="<i4"),
        Field("max", 1, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        min: int = 0,
        max: int = 0,
    ) -> None:
        self.min = min
        self.max = max


class CustomMetadata(Table):
    __slots__ = ('data', 'name')
    FIELDS = (
        Field("name", 0, Kind.STRING, NO_TEXT),
        Field("data", 1, Kind.BYTES, None, dtype="u1", align=16),
    )

    def __init__(
        self,
        name: str = NO_TEXT,
        data: bytes | None = None,
    ) -> None:
        self.name = name
        self.data = data


class ImageSize(Table):
    __slots__ = ('height', 'width')
    FIELDS = (
        Field("width", 0, Kind.SCALAR, 0, dtype="<u4"),
        Field("height", 1, Kind.SCALAR, 0, dtype="<u4"),
    )

    def __init__(
        self,
        width: int = 0,
        height: int = 0,
    ) -> None:
        self.width = width
        self.height = height


class NormalizationOptions(Table):
    __slots__ = ('mean', 'std')
    FIELDS = (
        Field("mean", 0, Kind.TUPLE, NO_ITEMS, dtype="<f4"),
        Field("std", 1, Kind.TUPLE, NO_ITEMS, dtype="<f4"),
    )

    def __init__(
        self,
        mean: tuple[float, ...] = NO_ITEMS,
        std: tuple[float, ...] = NO_ITEMS,
    ) -> None:
        self.mean = mean
        self.std = std


class ScoreCalibrationOptions(Table):
    __slots__ = ('default_score', 'score_transformation')
    FIELDS = (
        Field("score_transformation", 0, Kind.SCALAR, ScoreTransformationType.IDENTITY, dtype="i1", enum=ScoreTransformationType),
        Field("default_score", 1, Kind.SCALAR, 0.0, dtype="<f4"),
    )

    def __init__(
        self,
        score_transformation: ScoreTransformationType = ScoreTransformationType.IDENTITY,
        default_score: float = 0.0,
    ) -> None:
        self.score_transformation = score_transformation
        self.default_score = default_score


class ScoreThresholdingOptions(Table):
    __slots__ = ('global_score_threshold',)
    FIELDS = (
        Field("global_score_threshold", 0, Kind.SCALAR, 0.0, dtype="<f4"),
    )

    def __init__(
        self,
        global_score_threshold: float = 0.0,
    ) -> None:
        self.global_score_threshold = global_score_threshold


class Stats(Table):
    __slots__ = ('max', 'min')
    FIELDS = (
        Field("max", 0, Kind.TUPLE, NO_ITEMS, dtype="<f4"),
        Field("min", 1, Kind.TUPLE, NO_ITEMS, dtype="<f4"),
    )

    def __init__(
        self,
        max: tuple[float, ...] = NO_ITEMS,
        min: tuple[float, ...] = NO_ITEMS,
    ) -> None:
        self.max = max
        self.min = min


class TensorGroup(Table):
    __slots__ = ('name', 'tensor_names')
    FIELDS = (
        Field("name", 0, Kind.STRING, NO_TEXT),
        Field("tensor_names", 1, Kind.STRINGS, NO_ITEMS),
    )

    def __init__(
        self,
        name: str = NO_TEXT,
        tensor_names: Sequence[str] = NO_ITEMS,
    ) -> None:
        self.name = name
        self.tensor_names = tensor_names


class BertTokenizerOptions(Table):
    __slots__ = ('vocab_file',)
    FIELDS = (
        Field("vocab_file", 0, Kind.TABLES, NO_ITEMS, tables=(AssociatedFile,)),
    )

    def __init__(
        self,
        vocab_file: Sequence[AssociatedFile] = NO_ITEMS,
    ) -> None:
        self.vocab_file = vocab_file


class RegexTokenizerOptions(Table):
    __slots__ = ('delim_regex_pattern', 'vocab_file')
    FIELDS = (
        Field("delim_regex_pattern", 0, Kind.STRING, NO_TEXT),
        Field("vocab_file", 1, Kind.TABLES, NO_ITEMS, tables=(AssociatedFile,)),
    )

    def __init__(
        self,
        delim_regex_pattern: str = NO_TEXT,
        vocab_file: Sequence[AssociatedFile] = NO_ITEMS,
    ) -> None:
        self.delim_regex_pattern = delim_regex_pattern
        self.vocab_file = vocab_file


class SentencePieceTokenizerOptions(Table):
    __slots__ = ('sentencePiece_model', 'vocab_file')
    FIELDS = (
        Field("sentencePiece_model", 0, Kind.TABLES, NO_ITEMS, tables=(AssociatedFile,)),
        Field("vocab_file", 1, Kind.TABLES, NO_ITEMS, tables=(AssociatedFile,)),
    )

    def __init__(
        self,
        sentencePiece_model: Sequence[AssociatedFile] = NO_ITEMS,
        vocab_file: Sequence[AssociatedFile] = NO_ITEMS,
    ) -> None:
        self.sentencePiece_model = sentencePiece_model
        self.vocab_file = vocab_file


class ImageProperties(Table):
    __slots__ = ('color_space', 'default_size')
    FIELDS = (
        Field("color_space", 0, Kind.SCALAR, ColorSpaceType.UNKNOWN, dtype="i1", enum=ColorSpaceType),
        Field("default_size", 1, Kind.TABLE, None, tables=(ImageSize,)),
    )

    def __init__(
        self,
        color_space: ColorSpaceType = ColorSpaceType.UNKNOWN,
        default_size: ImageSize | None = None,
    ) -> None:
        self.color_space = color_space
        self.default_size = default_size


class ProcessUnit(Table):
    __slots__ = ('options',)
    FIELDS = (
        Field("options", 1, Kind.UNION, None, tables=(NormalizationOptions, ScoreCalibrationOptions, ScoreThresholdingOptions, BertTokenizerOptions, SentencePieceTokenizerOptions, RegexTokenizerOptions,)),
    )

    def __init__(
        self,
        options: Table | None = None,
    ) -> None:
        self.options = options


class Content(Table):
    __slots__ = ('content_properties', 'range')
    FIELDS = (
        Field("content_properties", 1, Kind.UNION, None, tables=(FeatureProperties, ImageProperties, BoundingBoxProperties, AudioProperties,)),
        Field("range", 2, Kind.TABLE, None, tables=(ValueRange,)),
    )

    def __init__(
        self,
        content_properties: Table | None = None,
        range: ValueRange | None = None,
    ) -> None:
        self.content_properties = content_properties
        self.range = range


class TensorMetadata(Table):
    __slots__ = ('associated_files', 'content', 'description', 'dimension_names', 'name', 'process_units', 'stats')
    FIELDS = (
        Field("name", 0, Kind.STRING, NO_TEXT),
        Field("description", 1, Kind.STRING, NO_TEXT),
        Field("dimension_names", 2, Kind.STRINGS, NO_ITEMS),
        Field("content", 3, Kind.TABLE, None, tables=(Content,)),
        Field("process_units", 4, Kind.TABLES, NO_ITEMS, tables=(ProcessUnit,)),
        Field("stats", 5, Kind.TABLE, None, tables=(Stats,)),
        Field("associated_files", 6, Kind.TABLES, NO_ITEMS, tables=(AssociatedFile,)),
    )

    def __init__(
        self,
        name: str = NO_TEXT,
        description: str = NO_TEXT,
        dimension_names: Sequence[str] = NO_ITEMS,
        content: Content | None = None,
        process_units: Sequence[ProcessUnit] = NO_ITEMS,
        stats: Stats | None = None,
        associated_files: Sequence[AssociatedFile] = NO_ITEMS,
    ) -> None:
        self.name = name
        self.description = description
        self.dimension_names = dimension_names
        self.content = content
        self.process_units = process_units
        self.stats = stats
        self.associated_files = associated_files


class SubGraphMetadata(Table):
    __slots__ = ('associated_files', 'custom_metadata', 'description', 'input_process_units', 'input_tensor_groups', 'input_tensor_metadata', 'name', 'output_process_units', 'output_tensor_groups', 'output_tensor_metadata')
    FIELDS = (
        Field("name", 0, Kind.STRING, NO_TEXT),
        Field("description", 1, Kind.STRING, NO_TEXT),
        Field("input_tensor_metadata", 2, Kind.TABLES, NO_ITEMS, tables=(TensorMetadata,)),
        Field("output_tensor_metadata", 3, Kind.TABLES, NO_ITEMS, tables=(TensorMetadata,)),
        Field("associated_files", 4, Kind.TABLES, NO_ITEMS, tables=(AssociatedFile,)),
        Field("input_process_units", 5, Kind.TABLES, NO_ITEMS, tables=(ProcessUnit,)),
        Field("output_process_units", 6, Kind.TABLES, NO_ITEMS, tables=(ProcessUnit,)),
        Field("input_tensor_groups", 7, Kind.TABLES, NO_ITEMS, tables=(TensorGroup,)),
        Field("output_tensor_groups", 8, Kind.TABLES, NO_ITEMS, tables=(TensorGroup,)),
        Field("custom_metadata", 9, Kind.TABLES, NO_ITEMS, tables=(CustomMetadata,)),
    )

    def __init__(
        self,
        name: str = NO_TEXT,
        description: str = NO_TEXT,
        input_tensor_metadata: Sequence[TensorMetadata] = NO_ITEMS,
        output_tensor_metadata: Sequence[TensorMetadata] = NO_ITEMS,
        associated_files: Sequence[AssociatedFile] = NO_ITEMS,
        input_process_units: Sequence[ProcessUnit] = NO_ITEMS,
        output_process_units: Sequence[ProcessUnit] = NO_ITEMS,
        input_tensor_groups: Sequence[TensorGroup] = NO_ITEMS,
        output_tensor_groups: Sequence[TensorGroup] = NO_ITEMS,
        custom_metadata: Sequence[CustomMetadata] = NO_ITEMS,
    ) -> None:
        self.name = name
        self.description = description
        self.input_tensor_metadata = input_tensor_metadata
        self.output_tensor_metadata = output_tensor_metadata
        self.associated_files = associated_files
        self.input_process_units = input_process_units
        self.output_process_units = output_process_units
        self.input_tensor_groups = input_tensor_groups
        self.output_tensor_groups = output_tensor_groups
        self.custom_metadata = custom_metadata


class ModelMetadata(Table):
    __slots__ = ('associated_files', 'author', 'description', 'license', 'min_parser_version', 'name', 'subgraph_metadata', 'version')
    FIELDS = (
        Field("name", 0, Kind.STRING, NO_TEXT),
        Field("description", 1, Kind.STRING, NO_TEXT),
        Field("version", 2, Kind.STRING, NO_TEXT),
        Field("subgraph_metadata", 3, Kind.TABLES, NO_ITEMS, tables=(SubGraphMetadata,)),
        Field("author", 4, Kind.STRING, NO_TEXT),
        Field("license", 5, Kind.STRING, NO_TEXT),
        Field("associated_files", 6, Kind.TABLES, NO_ITEMS, tables=(AssociatedFile,)),
        Field("min_parser_version", 7, Kind.STRING, NO_TEXT),
    )

    def __init__(
        self,
        name: str = NO_TEXT,
        description: str = NO_TEXT,
        version: str = NO_TEXT,
        subgraph_metadata: Sequence[SubGraphMetadata] = NO_ITEMS,
        author: str = NO_TEXT,
        license: str = NO_TEXT,
        associated_files: Sequence[AssociatedFile] = NO_ITEMS,
        min_parser_version: str = NO_TEXT,
    ) -> None:
        self.name = name
        self.description = description
        self.version = version
        self.subgraph_metadata = subgraph_metadata
        self.author = author
        self.license = license
        self.associated_files = associated_files
        self.min_parser_version = min_parser_version


__all__ = [
    "AssociatedFile", "AssociatedFileType", "AudioProperties", "BertTokenizerOptions",
    "BoundingBoxProperties", "BoundingBoxType", "ColorSpaceType", "Content", "CoordinateType",
    "CustomMetadata", "FeatureProperties", "ImageProperties", "ImageSize", "ModelMetadata",
    "NormalizationOptions", "ProcessUnit", "RegexTokenizerOptions", "ScoreCalibrationOptions",
    "ScoreThresholdingOptions", "ScoreTransformationType", "SentencePieceTokenizerOptions", "Stats",
    "SubGraphMetadata", "TensorGroup", "TensorMetadata", "ValueRange"
]
