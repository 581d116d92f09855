"""Generated from schema/tflite.fbs by schema/generate.py. Do not edit."""

# fmt: off
from __future__ import annotations

from collections.abc import Sequence

from tflite_types.format.table import (
    NO_ARRAY, NO_ITEMS, NO_TEXT, Array, Field, Kind, OpenEnum, Table,
)

IDENTIFIER = b'TFL3'


class ActivationFunctionType(OpenEnum):
    NONE = 0
    RELU = 1
    RELU_N1_TO_1 = 2
    RELU6 = 3
    TANH = 4
    SIGN_BIT = 5


class BuiltinOperator(OpenEnum):
    ADD = 0
    AVERAGE_POOL_2D = 1
    CONCATENATION = 2
    CONV_2D = 3
    DEPTHWISE_CONV_2D = 4
    DEPTH_TO_SPACE = 5
    DEQUANTIZE = 6
    EMBEDDING_LOOKUP = 7
    FLOOR = 8
    FULLY_CONNECTED = 9
    HASHTABLE_LOOKUP = 10
    L2_NORMALIZATION = 11
    L2_POOL_2D = 12
    LOCAL_RESPONSE_NORMALIZATION = 13
    LOGISTIC = 14
    LSH_PROJECTION = 15
    LSTM = 16
    MAX_POOL_2D = 17
    MUL = 18
    RELU = 19
    RELU_N1_TO_1 = 20
    RELU6 = 21
    RESHAPE = 22
    RESIZE_BILINEAR = 23
    RNN = 24
    SOFTMAX = 25
    SPACE_TO_DEPTH = 26
    SVDF = 27
    TANH = 28
    CONCAT_EMBEDDINGS = 29
    SKIP_GRAM = 30
    CALL = 31
    CUSTOM = 32
    EMBEDDING_LOOKUP_SPARSE = 33
    PAD = 34
    UNIDIRECTIONAL_SEQUENCE_RNN = 35
    GATHER = 36
    BATCH_TO_SPACE_ND = 37
    SPACE_TO_BATCH_ND = 38
    TRANSPOSE = 39
    MEAN = 40
    SUB = 41
    DIV = 42
    SQUEEZE = 43
    UNIDIRECTIONAL_SEQUENCE_LSTM = 44
    STRIDED_SLICE = 45
    BIDIRECTIONAL_SEQUENCE_RNN = 46
    EXP = 47
    TOPK_V2 = 48
    SPLIT = 49
    LOG_SOFTMAX = 50
    DELEGATE = 51
    BIDIRECTIONAL_SEQUENCE_LSTM = 52
    CAST = 53
    PRELU = 54
    MAXIMUM = 55
    ARG_MAX = 56
    MINIMUM = 57
    LESS = 58
    NEG = 59
    PADV2 = 60
    GREATER = 61
    GREATER_EQUAL = 62
    LESS_EQUAL = 63
    SELECT = 64
    SLICE = 65
    SIN = 66
    TRANSPOSE_CONV = 67
    SPARSE_TO_DENSE = 68
    TILE = 69
    EXPAND_DIMS = 70
    EQUAL = 71
    NOT_EQUAL = 72
    LOG = 73
    SUM = 74
    SQRT = 75
    RSQRT = 76
    SHAPE = 77
    POW = 78
    ARG_MIN = 79
    FAKE_QUANT = 80
    REDUCE_PROD = 81
    REDUCE_MAX = 82
    PACK = 83
    LOGICAL_OR = 84
    ONE_HOT = 85
    LOGICAL_AND = 86
    LOGICAL_NOT = 87
    UNPACK = 88
    REDUCE_MIN = 89
    FLOOR_DIV = 90
    REDUCE_ANY = 91
    SQUARE = 92
    ZEROS_LIKE = 93
    FILL = 94
    FLOOR_MOD = 95
    RANGE = 96
    RESIZE_NEAREST_NEIGHBOR = 97
    LEAKY_RELU = 98
    SQUARED_DIFFERENCE = 99
    MIRROR_PAD = 100
    ABS = 101
    SPLIT_V = 102
    UNIQUE = 103
    CEIL = 104
    REVERSE_V2 = 105
    ADD_N = 106
    GATHER_ND = 107
    COS = 108
    WHERE = 109
    RANK = 110
    ELU = 111
    REVERSE_SEQUENCE = 112
    MATRIX_DIAG = 113
    QUANTIZE = 114
    MATRIX_SET_DIAG = 115
    ROUND = 116
    HARD_SWISH = 117
    IF = 118
    WHILE = 119
    NON_MAX_SUPPRESSION_V4 = 120
    NON_MAX_SUPPRESSION_V5 = 121
    SCATTER_ND = 122
    SELECT_V2 = 123
    DENSIFY = 124
    SEGMENT_SUM = 125
    BATCH_MATMUL = 126
    PLACEHOLDER_FOR_GREATER_OP_CODES = 127
    CUMSUM = 128
    CALL_ONCE = 129
    BROADCAST_TO = 130
    RFFT2D = 131
    CONV_3D = 132
    IMAG = 133
    REAL = 134
    COMPLEX_ABS = 135
    HASHTABLE = 136
    HASHTABLE_FIND = 137
    HASHTABLE_IMPORT = 138
    HASHTABLE_SIZE = 139
    REDUCE_ALL = 140
    CONV_3D_TRANSPOSE = 141
    VAR_HANDLE = 142
    READ_VARIABLE = 143
    ASSIGN_VARIABLE = 144
    BROADCAST_ARGS = 145
    RANDOM_STANDARD_NORMAL = 146
    BUCKETIZE = 147
    RANDOM_UNIFORM = 148
    MULTINOMIAL = 149
    GELU = 150
    DYNAMIC_UPDATE_SLICE = 151
    RELU_0_TO_1 = 152
    UNSORTED_SEGMENT_PROD = 153
    UNSORTED_SEGMENT_MAX = 154
    UNSORTED_SEGMENT_SUM = 155
    ATAN2 = 156
    UNSORTED_SEGMENT_MIN = 157
    SIGN = 158
    BITCAST = 159
    BITWISE_XOR = 160
    RIGHT_SHIFT = 161
    STABLEHLO_LOGISTIC = 162
    STABLEHLO_ADD = 163
    STABLEHLO_DIVIDE = 164
    STABLEHLO_MULTIPLY = 165
    STABLEHLO_MAXIMUM = 166
    STABLEHLO_RESHAPE = 167
    STABLEHLO_CLAMP = 168
    STABLEHLO_CONCATENATE = 169
    STABLEHLO_BROADCAST_IN_DIM = 170
    STABLEHLO_CONVOLUTION = 171
    STABLEHLO_SLICE = 172
    STABLEHLO_CUSTOM_CALL = 173
    STABLEHLO_REDUCE = 174
    STABLEHLO_ABS = 175
    STABLEHLO_AND = 176
    STABLEHLO_COSINE = 177
    STABLEHLO_EXPONENTIAL = 178
    STABLEHLO_FLOOR = 179
    STABLEHLO_LOG = 180
    STABLEHLO_MINIMUM = 181
    STABLEHLO_NEGATE = 182
    STABLEHLO_OR = 183
    STABLEHLO_POWER = 184
    STABLEHLO_REMAINDER = 185
    STABLEHLO_RSQRT = 186
    STABLEHLO_SELECT = 187
    STABLEHLO_SUBTRACT = 188
    STABLEHLO_TANH = 189
    STABLEHLO_SCATTER = 190
    STABLEHLO_COMPARE = 191
    STABLEHLO_CONVERT = 192
    STABLEHLO_DYNAMIC_SLICE = 193
    STABLEHLO_DYNAMIC_UPDATE_SLICE = 194
    STABLEHLO_PAD = 195
    STABLEHLO_IOTA = 196
    STABLEHLO_DOT_GENERAL = 197
    STABLEHLO_REDUCE_WINDOW = 198
    STABLEHLO_SORT = 199
    STABLEHLO_WHILE = 200
    STABLEHLO_GATHER = 201
    STABLEHLO_TRANSPOSE = 202
    DILATE = 203
    STABLEHLO_RNG_BIT_GENERATOR = 204
    REDUCE_WINDOW = 205
    STABLEHLO_COMPOSITE = 206
    STABLEHLO_SHIFT_LEFT = 207
    STABLEHLO_CBRT = 208
    STABLEHLO_CASE = 209


class CombinerType(OpenEnum):
    SUM = 0
    MEAN = 1
    SQRTN = 2


class CustomOptionsFormat(OpenEnum):
    FLEXBUFFERS = 0


class DimensionType(OpenEnum):
    DENSE = 0
    SPARSE_CSR = 1


class FullyConnectedOptionsWeightsFormat(OpenEnum):
    DEFAULT = 0
    SHUFFLED4x16INT8 = 1


class LSHProjectionType(OpenEnum):
    UNKNOWN = 0
    SPARSE = 1
    DENSE = 2


class LSTMKernelType(OpenEnum):
    FULL = 0
    BASIC = 1


class MirrorPadMode(OpenEnum):
    REFLECT = 0
    SYMMETRIC = 1


class Padding(OpenEnum):
    SAME = 0
    VALID = 1


class ReduceWindowFunction(OpenEnum):
    UNSUPPORTED = 0
    ADD = 1
    MUL = 2
    MINIMUM = 3
    MAXIMUM = 4
    ALL = 5
    ANY = 6


class RngAlgorithm(OpenEnum):
    DEFAULT = 0
    PHILOX = 1
    THREEFRY = 2


class StablehloComparisonDirection(OpenEnum):
    STABLEHLO_COMPARISON_DIRECTION_EQ = 0
    STABLEHLO_COMPARISON_DIRECTION_NE = 1
    STABLEHLO_COMPARISON_DIRECTION_GE = 2
    STABLEHLO_COMPARISON_DIRECTION_GT = 3
    STABLEHLO_COMPARISON_DIRECTION_LE = 4
    STABLEHLO_COMPARISON_DIRECTION_LT = 5


class StablehloComparisonType(OpenEnum):
    STABLEHLO_COMPARISON_TYPE_NOTYPE = 0
    STABLEHLO_COMPARISON_TYPE_FLOAT = 1
    STABLEHLO_COMPARISON_TYPE_FLOAT_TOTAL_ORDER = 2
    STABLEHLO_COMPARISON_TYPE_SIGNED = 3
    STABLEHLO_COMPARISON_TYPE_UNSIGNED = 4


class StablehloPrecisionConfig(OpenEnum):
    DEFAULT = 0
    HIGH = 1
    HIGHEST = 2


class TensorType(OpenEnum):
    FLOAT32 = 0
    FLOAT16 = 1
    INT32 = 2
    UINT8 = 3
    INT64 = 4
    STRING = 5
    BOOL = 6
    INT16 = 7
    COMPLEX64 = 8
    INT8 = 9
    FLOAT64 = 10
    COMPLEX128 = 11
    UINT64 = 12
    RESOURCE = 13
    VARIANT = 14
    UINT32 = 15
    UINT16 = 16
    INT4 = 17
    BFLOAT16 = 18
    INT2 = 19
    UINT4 = 20
    FLOAT8_E4M3FN = 21
    FLOAT8_E5M2 = 22


class ATan2Options(Table):
    __slots__ = ()


class AbsOptions(Table):
    __slots__ = ()


class AddNOptions(Table):
    __slots__ = ()


class AddOptions(Table):
    __slots__ = ('fused_activation_function', 'pot_scale_int16')
    FIELDS = (
        Field("fused_activation_function", 0, Kind.SCALAR, ActivationFunctionType.NONE, dtype="i1", enum=ActivationFunctionType),
        Field("pot_scale_int16", 1, Kind.SCALAR, True, dtype="?"),
    )

    def __init__(
        self,
        fused_activation_function: ActivationFunctionType = ActivationFunctionType.NONE,
        pot_scale_int16: bool = True,
    ) -> None:
        self.fused_activation_function = fused_activation_function
        self.pot_scale_int16 = pot_scale_int16


class ArgMaxOptions(Table):
    __slots__ = ('output_type',)
    FIELDS = (
        Field("output_type", 0, Kind.SCALAR, TensorType.FLOAT32, dtype="i1", enum=TensorType),
    )

    def __init__(
        self,
        output_type: TensorType = TensorType.FLOAT32,
    ) -> None:
        self.output_type = output_type


class ArgMinOptions(Table):
    __slots__ = ('output_type',)
    FIELDS = (
        Field("output_type", 0, Kind.SCALAR, TensorType.FLOAT32, dtype="i1", enum=TensorType),
    )

    def __init__(
        self,
        output_type: TensorType = TensorType.FLOAT32,
    ) -> None:
        self.output_type = output_type


class AssignVariableOptions(Table):
    __slots__ = ()


class BatchMatMulOptions(Table):
    __slots__ = ('adj_x', 'adj_y', 'asymmetric_quantize_inputs')
    FIELDS = (
        Field("adj_x", 0, Kind.SCALAR, False, dtype="?"),
        Field("adj_y", 1, Kind.SCALAR, False, dtype="?"),
        Field("asymmetric_quantize_inputs", 2, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        adj_x: bool = False,
        adj_y: bool = False,
        asymmetric_quantize_inputs: bool = False,
    ) -> None:
        self.adj_x = adj_x
        self.adj_y = adj_y
        self.asymmetric_quantize_inputs = asymmetric_quantize_inputs


class BatchToSpaceNDOptions(Table):
    __slots__ = ()


class BidirectionalSequenceLSTMOptions(Table):
    __slots__ = ('asymmetric_quantize_inputs', 'cell_clip', 'fused_activation_function', 'merge_outputs', 'proj_clip', 'time_major')
    FIELDS = (
        Field("fused_activation_function", 0, Kind.SCALAR, ActivationFunctionType.NONE, dtype="i1", enum=ActivationFunctionType),
        Field("cell_clip", 1, Kind.SCALAR, 0.0, dtype="<f4"),
        Field("proj_clip", 2, Kind.SCALAR, 0.0, dtype="<f4"),
        Field("merge_outputs", 3, Kind.SCALAR, False, dtype="?"),
        Field("time_major", 4, Kind.SCALAR, True, dtype="?"),
        Field("asymmetric_quantize_inputs", 5, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        fused_activation_function: ActivationFunctionType = ActivationFunctionType.NONE,
        cell_clip: float = 0.0,
        proj_clip: float = 0.0,
        merge_outputs: bool = False,
        time_major: bool = True,
        asymmetric_quantize_inputs: bool = False,
    ) -> None:
        self.fused_activation_function = fused_activation_function
        self.cell_clip = cell_clip
        self.proj_clip = proj_clip
        self.merge_outputs = merge_outputs
        self.time_major = time_major
        self.asymmetric_quantize_inputs = asymmetric_quantize_inputs


class BidirectionalSequenceRNNOptions(Table):
    __slots__ = ('asymmetric_quantize_inputs', 'fused_activation_function', 'merge_outputs', 'time_major')
    FIELDS = (
        Field("time_major", 0, Kind.SCALAR, False, dtype="?"),
        Field("fused_activation_function", 1, Kind.SCALAR, ActivationFunctionType.NONE, dtype="i1", enum=ActivationFunctionType),
        Field("merge_outputs", 2, Kind.SCALAR, False, dtype="?"),
        Field("asymmetric_quantize_inputs", 3, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        time_major: bool = False,
        fused_activation_function: ActivationFunctionType = ActivationFunctionType.NONE,
        merge_outputs: bool = False,
        asymmetric_quantize_inputs: bool = False,
    ) -> None:
        self.time_major = time_major
        self.fused_activation_function = fused_activation_function
        self.merge_outputs = merge_outputs
        self.asymmetric_quantize_inputs = asymmetric_quantize_inputs


class BitcastOptions(Table):
    __slots__ = ()


class BitwiseXorOptions(Table):
    __slots__ = ()


class BlockwiseQuantization(Table):
    __slots__ = ('block_shape', 'block_size', 'scales', 'zero_points')
    FIELDS = (
        Field("scales", 0, Kind.SCALAR, 0, dtype="<i4"),
        Field("zero_points", 1, Kind.SCALAR, 0, dtype="<i4"),
        Field("block_size", 2, Kind.SCALAR, 0, dtype="<i4"),
        Field("block_shape", 3, Kind.TUPLE, NO_ITEMS, dtype="<i4"),
    )

    def __init__(
        self,
        scales: int = 0,
        zero_points: int = 0,
        block_size: int = 0,
        block_shape: tuple[int, ...] = NO_ITEMS,
    ) -> None:
        self.scales = scales
        self.zero_points = zero_points
        self.block_size = block_size
        self.block_shape = block_shape


class BroadcastToOptions(Table):
    __slots__ = ()


class BucketizeOptions(Table):
    __slots__ = ('boundaries',)
    FIELDS = (
        Field("boundaries", 0, Kind.TUPLE, NO_ITEMS, dtype="<f4"),
    )

    def __init__(
        self,
        boundaries: tuple[float, ...] = NO_ITEMS,
    ) -> None:
        self.boundaries = boundaries


class Buffer(Table):
    __slots__ = ('data', 'offset', 'size')
    FIELDS = (
        Field("data", 0, Kind.BLOB, None, dtype="u1", align=16),
        Field("offset", 1, Kind.SCALAR, 0, dtype="<u8"),
        Field("size", 2, Kind.SCALAR, 0, dtype="<u8"),
    )

    def __init__(
        self,
        data: bytes | None = None,
        offset: int = 0,
        size: int = 0,
    ) -> None:
        self.data = data
        self.offset = offset
        self.size = size


class CallOnceOptions(Table):
    __slots__ = ('init_subgraph_index',)
    FIELDS = (
        Field("init_subgraph_index", 0, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        init_subgraph_index: int = 0,
    ) -> None:
        self.init_subgraph_index = init_subgraph_index


class CallOptions(Table):
    __slots__ = ('subgraph',)
    FIELDS = (
        Field("subgraph", 0, Kind.SCALAR, 0, dtype="<u4"),
    )

    def __init__(
        self,
        subgraph: int = 0,
    ) -> None:
        self.subgraph = subgraph


class CastOptions(Table):
    __slots__ = ('in_data_type', 'out_data_type')
    FIELDS = (
        Field("in_data_type", 0, Kind.SCALAR, TensorType.FLOAT32, dtype="i1", enum=TensorType),
        Field("out_data_type", 1, Kind.SCALAR, TensorType.FLOAT32, dtype="i1", enum=TensorType),
    )

    def __init__(
        self,
        in_data_type: TensorType = TensorType.FLOAT32,
        out_data_type: TensorType = TensorType.FLOAT32,
    ) -> None:
        self.in_data_type = in_data_type
        self.out_data_type = out_data_type


class ConcatEmbeddingsOptions(Table):
    __slots__ = ('embedding_dim_per_channel', 'num_channels', 'num_columns_per_channel')
    FIELDS = (
        Field("num_channels", 0, Kind.SCALAR, 0, dtype="<i4"),
        Field("num_columns_per_channel", 1, Kind.TUPLE, NO_ITEMS, dtype="<i4"),
        Field("embedding_dim_per_channel", 2, Kind.TUPLE, NO_ITEMS, dtype="<i4"),
    )

    def __init__(
        self,
        num_channels: int = 0,
        num_columns_per_channel: tuple[int, ...] = NO_ITEMS,
        embedding_dim_per_channel: tuple[int, ...] = NO_ITEMS,
    ) -> None:
        self.num_channels = num_channels
        self.num_columns_per_channel = num_columns_per_channel
        self.embedding_dim_per_channel = embedding_dim_per_channel


class ConcatenationOptions(Table):
    __slots__ = ('axis', 'fused_activation_function')
    FIELDS = (
        Field("axis", 0, Kind.SCALAR, 0, dtype="<i4"),
        Field("fused_activation_function", 1, Kind.SCALAR, ActivationFunctionType.NONE, dtype="i1", enum=ActivationFunctionType),
    )

    def __init__(
        self,
        axis: int = 0,
        fused_activation_function: ActivationFunctionType = ActivationFunctionType.NONE,
    ) -> None:
        self.axis = axis
        self.fused_activation_function = fused_activation_function


class Conv2DOptions(Table):
    __slots__ = ('dilation_h_factor', 'dilation_w_factor', 'fused_activation_function', 'padding', 'quantized_bias_type', 'stride_h', 'stride_w')
    FIELDS = (
        Field("padding", 0, Kind.SCALAR, Padding.SAME, dtype="i1", enum=Padding),
        Field("stride_w", 1, Kind.SCALAR, 0, dtype="<i4"),
        Field("stride_h", 2, Kind.SCALAR, 0, dtype="<i4"),
        Field("fused_activation_function", 3, Kind.SCALAR, ActivationFunctionType.NONE, dtype="i1", enum=ActivationFunctionType),
        Field("dilation_w_factor", 4, Kind.SCALAR, 1, dtype="<i4"),
        Field("dilation_h_factor", 5, Kind.SCALAR, 1, dtype="<i4"),
        Field("quantized_bias_type", 6, Kind.SCALAR, TensorType.FLOAT32, dtype="i1", enum=TensorType),
    )

    def __init__(
        self,
        padding: Padding = Padding.SAME,
        stride_w: int = 0,
        stride_h: int = 0,
        fused_activation_function: ActivationFunctionType = ActivationFunctionType.NONE,
        dilation_w_factor: int = 1,
        dilation_h_factor: int = 1,
        quantized_bias_type: TensorType = TensorType.FLOAT32,
    ) -> None:
        self.padding = padding
        self.stride_w = stride_w
        self.stride_h = stride_h
        self.fused_activation_function = fused_activation_function
        self.dilation_w_factor = dilation_w_factor
        self.dilation_h_factor = dilation_h_factor
        self.quantized_bias_type = quantized_bias_type


class Conv3DOptions(Table):
    __slots__ = ('dilation_d_factor', 'dilation_h_factor', 'dilation_w_factor', 'fused_activation_function', 'padding', 'stride_d', 'stride_h', 'stride_w')
    FIELDS = (
        Field("padding", 0, Kind.SCALAR, Padding.SAME, dtype="i1", enum=Padding),
        Field("stride_d", 1, Kind.SCALAR, 0, dtype="<i4"),
        Field("stride_w", 2, Kind.SCALAR, 0, dtype="<i4"),
        Field("stride_h", 3, Kind.SCALAR, 0, dtype="<i4"),
        Field("fused_activation_function", 4, Kind.SCALAR, ActivationFunctionType.NONE, dtype="i1", enum=ActivationFunctionType),
        Field("dilation_d_factor", 5, Kind.SCALAR, 1, dtype="<i4"),
        Field("dilation_w_factor", 6, Kind.SCALAR, 1, dtype="<i4"),
        Field("dilation_h_factor", 7, Kind.SCALAR, 1, dtype="<i4"),
    )

    def __init__(
        self,
        padding: Padding = Padding.SAME,
        stride_d: int = 0,
        stride_w: int = 0,
        stride_h: int = 0,
        fused_activation_function: ActivationFunctionType = ActivationFunctionType.NONE,
        dilation_d_factor: int = 1,
        dilation_w_factor: int = 1,
        dilation_h_factor: int = 1,
    ) -> None:
        self.padding = padding
        self.stride_d = stride_d
        self.stride_w = stride_w
        self.stride_h = stride_h
        self.fused_activation_function = fused_activation_function
        self.dilation_d_factor = dilation_d_factor
        self.dilation_w_factor = dilation_w_factor
        self.dilation_h_factor = dilation_h_factor


class CosOptions(Table):
    __slots__ = ()


class CumsumOptions(Table):
    __slots__ = ('exclusive', 'reverse')
    FIELDS = (
        Field("exclusive", 0, Kind.SCALAR, False, dtype="?"),
        Field("reverse", 1, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        exclusive: bool = False,
        reverse: bool = False,
    ) -> None:
        self.exclusive = exclusive
        self.reverse = reverse


class CustomQuantization(Table):
    __slots__ = ('custom',)
    FIELDS = (
        Field("custom", 0, Kind.BYTES, None, dtype="u1", align=16),
    )

    def __init__(
        self,
        custom: bytes | None = None,
    ) -> None:
        self.custom = custom


class DensifyOptions(Table):
    __slots__ = ()


class DepthToSpaceOptions(Table):
    __slots__ = ('block_size',)
    FIELDS = (
        Field("block_size", 0, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        block_size: int = 0,
    ) -> None:
        self.block_size = block_size


class DepthwiseConv2DOptions(Table):
    __slots__ = ('depth_multiplier', 'dilation_h_factor', 'dilation_w_factor', 'fused_activation_function', 'padding', 'stride_h', 'stride_w')
    FIELDS = (
        Field("padding", 0, Kind.SCALAR, Padding.SAME, dtype="i1", enum=Padding),
        Field("stride_w", 1, Kind.SCALAR, 0, dtype="<i4"),
        Field("stride_h", 2, Kind.SCALAR, 0, dtype="<i4"),
        Field("depth_multiplier", 3, Kind.SCALAR, 0, dtype="<i4"),
        Field("fused_activation_function", 4, Kind.SCALAR, ActivationFunctionType.NONE, dtype="i1", enum=ActivationFunctionType),
        Field("dilation_w_factor", 5, Kind.SCALAR, 1, dtype="<i4"),
        Field("dilation_h_factor", 6, Kind.SCALAR, 1, dtype="<i4"),
    )

    def __init__(
        self,
        padding: Padding = Padding.SAME,
        stride_w: int = 0,
        stride_h: int = 0,
        depth_multiplier: int = 0,
        fused_activation_function: ActivationFunctionType = ActivationFunctionType.NONE,
        dilation_w_factor: int = 1,
        dilation_h_factor: int = 1,
    ) -> None:
        self.padding = padding
        self.stride_w = stride_w
        self.stride_h = stride_h
        self.depth_multiplier = depth_multiplier
        self.fused_activation_function = fused_activation_function
        self.dilation_w_factor = dilation_w_factor
        self.dilation_h_factor = dilation_h_factor


class DequantizeOptions(Table):
    __slots__ = ()


class DilateOptions(Table):
    __slots__ = ()


class Int32Vector(Table):
    __slots__ = ('values',)
    FIELDS = (
        Field("values", 0, Kind.ARRAY, NO_ARRAY, dtype="<i4"),
    )

    def __init__(
        self,
        values: Array = NO_ARRAY,
    ) -> None:
        self.values = values


class Uint16Vector(Table):
    __slots__ = ('values',)
    FIELDS = (
        Field("values", 0, Kind.ARRAY, NO_ARRAY, dtype="<u2", align=4),
    )

    def __init__(
        self,
        values: Array = NO_ARRAY,
    ) -> None:
        self.values = values


class Uint8Vector(Table):
    __slots__ = ('values',)
    FIELDS = (
        Field("values", 0, Kind.ARRAY, NO_ARRAY, dtype="u1", align=4),
    )

    def __init__(
        self,
        values: Array = NO_ARRAY,
    ) -> None:
        self.values = values


class DivOptions(Table):
    __slots__ = ('fused_activation_function',)
    FIELDS = (
        Field("fused_activation_function", 0, Kind.SCALAR, ActivationFunctionType.NONE, dtype="i1", enum=ActivationFunctionType),
    )

    def __init__(
        self,
        fused_activation_function: ActivationFunctionType = ActivationFunctionType.NONE,
    ) -> None:
        self.fused_activation_function = fused_activation_function


class DynamicUpdateSliceOptions(Table):
    __slots__ = ()


class EmbeddingLookupSparseOptions(Table):
    __slots__ = ('combiner',)
    FIELDS = (
        Field("combiner", 0, Kind.SCALAR, CombinerType.SUM, dtype="i1", enum=CombinerType),
    )

    def __init__(
        self,
        combiner: CombinerType = CombinerType.SUM,
    ) -> None:
        self.combiner = combiner


class EqualOptions(Table):
    __slots__ = ()


class ExpOptions(Table):
    __slots__ = ()


class ExpandDimsOptions(Table):
    __slots__ = ()


class ExternalBuffer(Table):
    __slots__ = ('group', 'id', 'length', 'offset', 'packing')
    FIELDS = (
        Field("id", 0, Kind.SCALAR, 0, dtype="<u4"),
        Field("group", 1, Kind.SCALAR, 0, dtype="<u4"),
        Field("offset", 2, Kind.SCALAR, 0, dtype="<u8"),
        Field("length", 3, Kind.SCALAR, 0, dtype="<u8"),
        Field("packing", 4, Kind.STRING, NO_TEXT),
    )

    def __init__(
        self,
        id: int = 0,
        group: int = 0,
        offset: int = 0,
        length: int = 0,
        packing: str = NO_TEXT,
    ) -> None:
        self.id = id
        self.group = group
        self.offset = offset
        self.length = length
        self.packing = packing


class ExternalBufferGroup(Table):
    __slots__ = ('name',)
    FIELDS = (
        Field("name", 0, Kind.STRING, NO_TEXT),
    )

    def __init__(
        self,
        name: str = NO_TEXT,
    ) -> None:
        self.name = name


class FakeQuantOptions(Table):
    __slots__ = ('max', 'min', 'narrow_range', 'num_bits')
    FIELDS = (
        Field("min", 0, Kind.SCALAR, 0.0, dtype="<f4"),
        Field("max", 1, Kind.SCALAR, 0.0, dtype="<f4"),
        Field("num_bits", 2, Kind.SCALAR, 0, dtype="<i4"),
        Field("narrow_range", 3, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        min: float = 0.0,
        max: float = 0.0,
        num_bits: int = 0,
        narrow_range: bool = False,
    ) -> None:
        self.min = min
        self.max = max
        self.num_bits = num_bits
        self.narrow_range = narrow_range


class FillOptions(Table):
    __slots__ = ()


class FloorDivOptions(Table):
    __slots__ = ()


class FloorModOptions(Table):
    __slots__ = ()


class FullyConnectedOptions(Table):
    __slots__ = ('asymmetric_quantize_inputs', 'fused_activation_function', 'keep_num_dims', 'quant_spec', 'quantized_bias_type', 'weights_format')
    FIELDS = (
        Field("fused_activation_function", 0, Kind.SCALAR, ActivationFunctionType.NONE, dtype="i1", enum=ActivationFunctionType),
        Field("weights_format", 1, Kind.SCALAR, FullyConnectedOptionsWeightsFormat.DEFAULT, dtype="i1", enum=FullyConnectedOptionsWeightsFormat),
        Field("keep_num_dims", 2, Kind.SCALAR, False, dtype="?"),
        Field("asymmetric_quantize_inputs", 3, Kind.SCALAR, False, dtype="?"),
        Field("quantized_bias_type", 4, Kind.SCALAR, TensorType.FLOAT32, dtype="i1", enum=TensorType),
        Field("quant_spec", 5, Kind.BYTES, None, dtype="u1"),
    )

    def __init__(
        self,
        fused_activation_function: ActivationFunctionType = ActivationFunctionType.NONE,
        weights_format: FullyConnectedOptionsWeightsFormat = FullyConnectedOptionsWeightsFormat.DEFAULT,
        keep_num_dims: bool = False,
        asymmetric_quantize_inputs: bool = False,
        quantized_bias_type: TensorType = TensorType.FLOAT32,
        quant_spec: bytes | None = None,
    ) -> None:
        self.fused_activation_function = fused_activation_function
        self.weights_format = weights_format
        self.keep_num_dims = keep_num_dims
        self.asymmetric_quantize_inputs = asymmetric_quantize_inputs
        self.quantized_bias_type = quantized_bias_type
        self.quant_spec = quant_spec


class GatherNdOptions(Table):
    __slots__ = ()


class GatherOptions(Table):
    __slots__ = ('axis', 'batch_dims')
    FIELDS = (
        Field("axis", 0, Kind.SCALAR, 0, dtype="<i4"),
        Field("batch_dims", 1, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        axis: int = 0,
        batch_dims: int = 0,
    ) -> None:
        self.axis = axis
        self.batch_dims = batch_dims


class GeluOptions(Table):
    __slots__ = ('approximate',)
    FIELDS = (
        Field("approximate", 0, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        approximate: bool = False,
    ) -> None:
        self.approximate = approximate


class GreaterEqualOptions(Table):
    __slots__ = ()


class GreaterOptions(Table):
    __slots__ = ()


class HardSwishOptions(Table):
    __slots__ = ()


class HashtableFindOptions(Table):
    __slots__ = ()


class HashtableImportOptions(Table):
    __slots__ = ()


class HashtableOptions(Table):
    __slots__ = ('key_dtype', 'table_id', 'value_dtype')
    FIELDS = (
        Field("table_id", 0, Kind.SCALAR, 0, dtype="<i4"),
        Field("key_dtype", 1, Kind.SCALAR, TensorType.FLOAT32, dtype="i1", enum=TensorType),
        Field("value_dtype", 2, Kind.SCALAR, TensorType.FLOAT32, dtype="i1", enum=TensorType),
    )

    def __init__(
        self,
        table_id: int = 0,
        key_dtype: TensorType = TensorType.FLOAT32,
        value_dtype: TensorType = TensorType.FLOAT32,
    ) -> None:
        self.table_id = table_id
        self.key_dtype = key_dtype
        self.value_dtype = value_dtype


class HashtableSizeOptions(Table):
    __slots__ = ()


class IfOptions(Table):
    __slots__ = ('else_subgraph_index', 'then_subgraph_index')
    FIELDS = (
        Field("then_subgraph_index", 0, Kind.SCALAR, 0, dtype="<i4"),
        Field("else_subgraph_index", 1, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        then_subgraph_index: int = 0,
        else_subgraph_index: int = 0,
    ) -> None:
        self.then_subgraph_index = then_subgraph_index
        self.else_subgraph_index = else_subgraph_index


class L2NormOptions(Table):
    __slots__ = ('fused_activation_function',)
    FIELDS = (
        Field("fused_activation_function", 0, Kind.SCALAR, ActivationFunctionType.NONE, dtype="i1", enum=ActivationFunctionType),
    )

    def __init__(
        self,
        fused_activation_function: ActivationFunctionType = ActivationFunctionType.NONE,
    ) -> None:
        self.fused_activation_function = fused_activation_function


class LSHProjectionOptions(Table):
    __slots__ = ('type',)
    FIELDS = (
        Field("type", 0, Kind.SCALAR, LSHProjectionType.UNKNOWN, dtype="i1", enum=LSHProjectionType),
    )

    def __init__(
        self,
        type: LSHProjectionType = LSHProjectionType.UNKNOWN,
    ) -> None:
        self.type = type


class LSTMOptions(Table):
    __slots__ = ('asymmetric_quantize_inputs', 'cell_clip', 'fused_activation_function', 'kernel_type', 'proj_clip')
    FIELDS = (
        Field("fused_activation_function", 0, Kind.SCALAR, ActivationFunctionType.NONE, dtype="i1", enum=ActivationFunctionType),
        Field("cell_clip", 1, Kind.SCALAR, 0.0, dtype="<f4"),
        Field("proj_clip", 2, Kind.SCALAR, 0.0, dtype="<f4"),
        Field("kernel_type", 3, Kind.SCALAR, LSTMKernelType.FULL, dtype="i1", enum=LSTMKernelType),
        Field("asymmetric_quantize_inputs", 4, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        fused_activation_function: ActivationFunctionType = ActivationFunctionType.NONE,
        cell_clip: float = 0.0,
        proj_clip: float = 0.0,
        kernel_type: LSTMKernelType = LSTMKernelType.FULL,
        asymmetric_quantize_inputs: bool = False,
    ) -> None:
        self.fused_activation_function = fused_activation_function
        self.cell_clip = cell_clip
        self.proj_clip = proj_clip
        self.kernel_type = kernel_type
        self.asymmetric_quantize_inputs = asymmetric_quantize_inputs


class LeakyReluOptions(Table):
    __slots__ = ('alpha',)
    FIELDS = (
        Field("alpha", 0, Kind.SCALAR, 0.0, dtype="<f4"),
    )

    def __init__(
        self,
        alpha: float = 0.0,
    ) -> None:
        self.alpha = alpha


class LessEqualOptions(Table):
    __slots__ = ()


class LessOptions(Table):
    __slots__ = ()


class LocalResponseNormalizationOptions(Table):
    __slots__ = ('alpha', 'beta', 'bias', 'radius')
    FIELDS = (
        Field("radius", 0, Kind.SCALAR, 0, dtype="<i4"),
        Field("bias", 1, Kind.SCALAR, 0.0, dtype="<f4"),
        Field("alpha", 2, Kind.SCALAR, 0.0, dtype="<f4"),
        Field("beta", 3, Kind.SCALAR, 0.0, dtype="<f4"),
    )

    def __init__(
        self,
        radius: int = 0,
        bias: float = 0.0,
        alpha: float = 0.0,
        beta: float = 0.0,
    ) -> None:
        self.radius = radius
        self.bias = bias
        self.alpha = alpha
        self.beta = beta


class LogSoftmaxOptions(Table):
    __slots__ = ()


class LogicalAndOptions(Table):
    __slots__ = ()


class LogicalNotOptions(Table):
    __slots__ = ()


class LogicalOrOptions(Table):
    __slots__ = ()


class MatrixDiagOptions(Table):
    __slots__ = ()


class MatrixSetDiagOptions(Table):
    __slots__ = ()


class MaximumMinimumOptions(Table):
    __slots__ = ()


class Metadata(Table):
    __slots__ = ('buffer', 'name')
    FIELDS = (
        Field("name", 0, Kind.STRING, NO_TEXT),
        Field("buffer", 1, Kind.SCALAR, 0, dtype="<u4"),
    )

    def __init__(
        self,
        name: str = NO_TEXT,
        buffer: int = 0,
    ) -> None:
        self.name = name
        self.buffer = buffer


class MirrorPadOptions(Table):
    __slots__ = ('mode',)
    FIELDS = (
        Field("mode", 0, Kind.SCALAR, MirrorPadMode.REFLECT, dtype="i1", enum=MirrorPadMode),
    )

    def __init__(
        self,
        mode: MirrorPadMode = MirrorPadMode.REFLECT,
    ) -> None:
        self.mode = mode


class OperatorCode(Table):
    __slots__ = ('builtin_code', 'custom_code', 'deprecated_builtin_code', 'version')
    FIELDS = (
        Field("deprecated_builtin_code", 0, Kind.SCALAR, 0, dtype="i1"),
        Field("custom_code", 1, Kind.STRING, NO_TEXT),
        Field("version", 2, Kind.SCALAR, 1, dtype="<i4"),
        Field("builtin_code", 3, Kind.SCALAR, BuiltinOperator.ADD, dtype="<i4", enum=BuiltinOperator),
    )

    def __init__(
        self,
        deprecated_builtin_code: int = 0,
        custom_code: str = NO_TEXT,
        version: int = 1,
        builtin_code: BuiltinOperator = BuiltinOperator.ADD,
    ) -> None:
        self.deprecated_builtin_code = deprecated_builtin_code
        self.custom_code = custom_code
        self.version = version
        self.builtin_code = builtin_code


class MulOptions(Table):
    __slots__ = ('fused_activation_function',)
    FIELDS = (
        Field("fused_activation_function", 0, Kind.SCALAR, ActivationFunctionType.NONE, dtype="i1", enum=ActivationFunctionType),
    )

    def __init__(
        self,
        fused_activation_function: ActivationFunctionType = ActivationFunctionType.NONE,
    ) -> None:
        self.fused_activation_function = fused_activation_function


class MultiAxisQuantization(Table):
    __slots__ = ('block_size', 'quantized_dimensions', 'scales', 'zero_points')
    FIELDS = (
        Field("scales", 0, Kind.SCALAR, 0, dtype="<i4"),
        Field("zero_points", 1, Kind.SCALAR, 0, dtype="<i4"),
        Field("block_size", 2, Kind.SCALAR, 0, dtype="<i4"),
        Field("quantized_dimensions", 3, Kind.TUPLE, NO_ITEMS, dtype="<i4"),
    )

    def __init__(
        self,
        scales: int = 0,
        zero_points: int = 0,
        block_size: int = 0,
        quantized_dimensions: tuple[int, ...] = NO_ITEMS,
    ) -> None:
        self.scales = scales
        self.zero_points = zero_points
        self.block_size = block_size
        self.quantized_dimensions = quantized_dimensions


class NegOptions(Table):
    __slots__ = ()


class NonMaxSuppressionV4Options(Table):
    __slots__ = ()


class NonMaxSuppressionV5Options(Table):
    __slots__ = ()


class NotEqualOptions(Table):
    __slots__ = ()


class OneHotOptions(Table):
    __slots__ = ('axis',)
    FIELDS = (
        Field("axis", 0, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        axis: int = 0,
    ) -> None:
        self.axis = axis


class Pool2DOptions(Table):
    __slots__ = ('filter_height', 'filter_width', 'fused_activation_function', 'padding', 'stride_h', 'stride_w')
    FIELDS = (
        Field("padding", 0, Kind.SCALAR, Padding.SAME, dtype="i1", enum=Padding),
        Field("stride_w", 1, Kind.SCALAR, 0, dtype="<i4"),
        Field("stride_h", 2, Kind.SCALAR, 0, dtype="<i4"),
        Field("filter_width", 3, Kind.SCALAR, 0, dtype="<i4"),
        Field("filter_height", 4, Kind.SCALAR, 0, dtype="<i4"),
        Field("fused_activation_function", 5, Kind.SCALAR, ActivationFunctionType.NONE, dtype="i1", enum=ActivationFunctionType),
    )

    def __init__(
        self,
        padding: Padding = Padding.SAME,
        stride_w: int = 0,
        stride_h: int = 0,
        filter_width: int = 0,
        filter_height: int = 0,
        fused_activation_function: ActivationFunctionType = ActivationFunctionType.NONE,
    ) -> None:
        self.padding = padding
        self.stride_w = stride_w
        self.stride_h = stride_h
        self.filter_width = filter_width
        self.filter_height = filter_height
        self.fused_activation_function = fused_activation_function


class SVDFOptions(Table):
    __slots__ = ('asymmetric_quantize_inputs', 'fused_activation_function', 'rank')
    FIELDS = (
        Field("rank", 0, Kind.SCALAR, 0, dtype="<i4"),
        Field("fused_activation_function", 1, Kind.SCALAR, ActivationFunctionType.NONE, dtype="i1", enum=ActivationFunctionType),
        Field("asymmetric_quantize_inputs", 2, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        rank: int = 0,
        fused_activation_function: ActivationFunctionType = ActivationFunctionType.NONE,
        asymmetric_quantize_inputs: bool = False,
    ) -> None:
        self.rank = rank
        self.fused_activation_function = fused_activation_function
        self.asymmetric_quantize_inputs = asymmetric_quantize_inputs


class RNNOptions(Table):
    __slots__ = ('asymmetric_quantize_inputs', 'fused_activation_function')
    FIELDS = (
        Field("fused_activation_function", 0, Kind.SCALAR, ActivationFunctionType.NONE, dtype="i1", enum=ActivationFunctionType),
        Field("asymmetric_quantize_inputs", 1, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        fused_activation_function: ActivationFunctionType = ActivationFunctionType.NONE,
        asymmetric_quantize_inputs: bool = False,
    ) -> None:
        self.fused_activation_function = fused_activation_function
        self.asymmetric_quantize_inputs = asymmetric_quantize_inputs


class SoftmaxOptions(Table):
    __slots__ = ('beta',)
    FIELDS = (
        Field("beta", 0, Kind.SCALAR, 0.0, dtype="<f4"),
    )

    def __init__(
        self,
        beta: float = 0.0,
    ) -> None:
        self.beta = beta


class ResizeBilinearOptions(Table):
    __slots__ = ('align_corners', 'half_pixel_centers', 'new_height', 'new_width')
    FIELDS = (
        Field("new_height", 0, Kind.SCALAR, 0, dtype="<i4"),
        Field("new_width", 1, Kind.SCALAR, 0, dtype="<i4"),
        Field("align_corners", 2, Kind.SCALAR, False, dtype="?"),
        Field("half_pixel_centers", 3, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        new_height: int = 0,
        new_width: int = 0,
        align_corners: bool = False,
        half_pixel_centers: bool = False,
    ) -> None:
        self.new_height = new_height
        self.new_width = new_width
        self.align_corners = align_corners
        self.half_pixel_centers = half_pixel_centers


class ReshapeOptions(Table):
    __slots__ = ('new_shape',)
    FIELDS = (
        Field("new_shape", 0, Kind.TUPLE, NO_ITEMS, dtype="<i4"),
    )

    def __init__(
        self,
        new_shape: tuple[int, ...] = NO_ITEMS,
    ) -> None:
        self.new_shape = new_shape


class SkipGramOptions(Table):
    __slots__ = ('include_all_ngrams', 'max_skip_size', 'ngram_size')
    FIELDS = (
        Field("ngram_size", 0, Kind.SCALAR, 0, dtype="<i4"),
        Field("max_skip_size", 1, Kind.SCALAR, 0, dtype="<i4"),
        Field("include_all_ngrams", 2, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        ngram_size: int = 0,
        max_skip_size: int = 0,
        include_all_ngrams: bool = False,
    ) -> None:
        self.ngram_size = ngram_size
        self.max_skip_size = max_skip_size
        self.include_all_ngrams = include_all_ngrams


class SpaceToDepthOptions(Table):
    __slots__ = ('block_size',)
    FIELDS = (
        Field("block_size", 0, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        block_size: int = 0,
    ) -> None:
        self.block_size = block_size


class PadOptions(Table):
    __slots__ = ()


class SpaceToBatchNDOptions(Table):
    __slots__ = ()


class TransposeOptions(Table):
    __slots__ = ()


class ReducerOptions(Table):
    __slots__ = ('keep_dims',)
    FIELDS = (
        Field("keep_dims", 0, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        keep_dims: bool = False,
    ) -> None:
        self.keep_dims = keep_dims


class SubOptions(Table):
    __slots__ = ('fused_activation_function', 'pot_scale_int16')
    FIELDS = (
        Field("fused_activation_function", 0, Kind.SCALAR, ActivationFunctionType.NONE, dtype="i1", enum=ActivationFunctionType),
        Field("pot_scale_int16", 1, Kind.SCALAR, True, dtype="?"),
    )

    def __init__(
        self,
        fused_activation_function: ActivationFunctionType = ActivationFunctionType.NONE,
        pot_scale_int16: bool = True,
    ) -> None:
        self.fused_activation_function = fused_activation_function
        self.pot_scale_int16 = pot_scale_int16


class SqueezeOptions(Table):
    __slots__ = ('squeeze_dims',)
    FIELDS = (
        Field("squeeze_dims", 0, Kind.TUPLE, NO_ITEMS, dtype="<i4"),
    )

    def __init__(
        self,
        squeeze_dims: tuple[int, ...] = NO_ITEMS,
    ) -> None:
        self.squeeze_dims = squeeze_dims


class SequenceRNNOptions(Table):
    __slots__ = ('asymmetric_quantize_inputs', 'fused_activation_function', 'time_major')
    FIELDS = (
        Field("time_major", 0, Kind.SCALAR, False, dtype="?"),
        Field("fused_activation_function", 1, Kind.SCALAR, ActivationFunctionType.NONE, dtype="i1", enum=ActivationFunctionType),
        Field("asymmetric_quantize_inputs", 2, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        time_major: bool = False,
        fused_activation_function: ActivationFunctionType = ActivationFunctionType.NONE,
        asymmetric_quantize_inputs: bool = False,
    ) -> None:
        self.time_major = time_major
        self.fused_activation_function = fused_activation_function
        self.asymmetric_quantize_inputs = asymmetric_quantize_inputs


class StridedSliceOptions(Table):
    __slots__ = ('begin_mask', 'ellipsis_mask', 'end_mask', 'new_axis_mask', 'offset', 'shrink_axis_mask')
    FIELDS = (
        Field("begin_mask", 0, Kind.SCALAR, 0, dtype="<i4"),
        Field("end_mask", 1, Kind.SCALAR, 0, dtype="<i4"),
        Field("ellipsis_mask", 2, Kind.SCALAR, 0, dtype="<i4"),
        Field("new_axis_mask", 3, Kind.SCALAR, 0, dtype="<i4"),
        Field("shrink_axis_mask", 4, Kind.SCALAR, 0, dtype="<i4"),
        Field("offset", 5, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        begin_mask: int = 0,
        end_mask: int = 0,
        ellipsis_mask: int = 0,
        new_axis_mask: int = 0,
        shrink_axis_mask: int = 0,
        offset: bool = False,
    ) -> None:
        self.begin_mask = begin_mask
        self.end_mask = end_mask
        self.ellipsis_mask = ellipsis_mask
        self.new_axis_mask = new_axis_mask
        self.shrink_axis_mask = shrink_axis_mask
        self.offset = offset


class TopKV2Options(Table):
    __slots__ = ()


class SplitOptions(Table):
    __slots__ = ('num_splits',)
    FIELDS = (
        Field("num_splits", 0, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        num_splits: int = 0,
    ) -> None:
        self.num_splits = num_splits


class PadV2Options(Table):
    __slots__ = ()


class SelectOptions(Table):
    __slots__ = ()


class SliceOptions(Table):
    __slots__ = ()


class TransposeConvOptions(Table):
    __slots__ = ('fused_activation_function', 'padding', 'quantized_bias_type', 'stride_h', 'stride_w')
    FIELDS = (
        Field("padding", 0, Kind.SCALAR, Padding.SAME, dtype="i1", enum=Padding),
        Field("stride_w", 1, Kind.SCALAR, 0, dtype="<i4"),
        Field("stride_h", 2, Kind.SCALAR, 0, dtype="<i4"),
        Field("fused_activation_function", 3, Kind.SCALAR, ActivationFunctionType.NONE, dtype="i1", enum=ActivationFunctionType),
        Field("quantized_bias_type", 4, Kind.SCALAR, TensorType.FLOAT32, dtype="i1", enum=TensorType),
    )

    def __init__(
        self,
        padding: Padding = Padding.SAME,
        stride_w: int = 0,
        stride_h: int = 0,
        fused_activation_function: ActivationFunctionType = ActivationFunctionType.NONE,
        quantized_bias_type: TensorType = TensorType.FLOAT32,
    ) -> None:
        self.padding = padding
        self.stride_w = stride_w
        self.stride_h = stride_h
        self.fused_activation_function = fused_activation_function
        self.quantized_bias_type = quantized_bias_type


class SparseToDenseOptions(Table):
    __slots__ = ('validate_indices',)
    FIELDS = (
        Field("validate_indices", 0, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        validate_indices: bool = False,
    ) -> None:
        self.validate_indices = validate_indices


class TileOptions(Table):
    __slots__ = ()


class ShapeOptions(Table):
    __slots__ = ('out_type',)
    FIELDS = (
        Field("out_type", 0, Kind.SCALAR, TensorType.FLOAT32, dtype="i1", enum=TensorType),
    )

    def __init__(
        self,
        out_type: TensorType = TensorType.FLOAT32,
    ) -> None:
        self.out_type = out_type


class PowOptions(Table):
    __slots__ = ()


class PackOptions(Table):
    __slots__ = ('axis', 'values_count')
    FIELDS = (
        Field("values_count", 0, Kind.SCALAR, 0, dtype="<i4"),
        Field("axis", 1, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        values_count: int = 0,
        axis: int = 0,
    ) -> None:
        self.values_count = values_count
        self.axis = axis


class UnpackOptions(Table):
    __slots__ = ('axis', 'num')
    FIELDS = (
        Field("num", 0, Kind.SCALAR, 0, dtype="<i4"),
        Field("axis", 1, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        num: int = 0,
        axis: int = 0,
    ) -> None:
        self.num = num
        self.axis = axis


class SquareOptions(Table):
    __slots__ = ()


class ZerosLikeOptions(Table):
    __slots__ = ()


class UnidirectionalSequenceLSTMOptions(Table):
    __slots__ = ('asymmetric_quantize_inputs', 'cell_clip', 'diagonal_recurrent_tensors', 'fused_activation_function', 'proj_clip', 'time_major')
    FIELDS = (
        Field("fused_activation_function", 0, Kind.SCALAR, ActivationFunctionType.NONE, dtype="i1", enum=ActivationFunctionType),
        Field("cell_clip", 1, Kind.SCALAR, 0.0, dtype="<f4"),
        Field("proj_clip", 2, Kind.SCALAR, 0.0, dtype="<f4"),
        Field("time_major", 3, Kind.SCALAR, False, dtype="?"),
        Field("asymmetric_quantize_inputs", 4, Kind.SCALAR, False, dtype="?"),
        Field("diagonal_recurrent_tensors", 5, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        fused_activation_function: ActivationFunctionType = ActivationFunctionType.NONE,
        cell_clip: float = 0.0,
        proj_clip: float = 0.0,
        time_major: bool = False,
        asymmetric_quantize_inputs: bool = False,
        diagonal_recurrent_tensors: bool = False,
    ) -> None:
        self.fused_activation_function = fused_activation_function
        self.cell_clip = cell_clip
        self.proj_clip = proj_clip
        self.time_major = time_major
        self.asymmetric_quantize_inputs = asymmetric_quantize_inputs
        self.diagonal_recurrent_tensors = diagonal_recurrent_tensors


class RangeOptions(Table):
    __slots__ = ()


class ResizeNearestNeighborOptions(Table):
    __slots__ = ('align_corners', 'half_pixel_centers')
    FIELDS = (
        Field("align_corners", 0, Kind.SCALAR, False, dtype="?"),
        Field("half_pixel_centers", 1, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        align_corners: bool = False,
        half_pixel_centers: bool = False,
    ) -> None:
        self.align_corners = align_corners
        self.half_pixel_centers = half_pixel_centers


class SquaredDifferenceOptions(Table):
    __slots__ = ()


class SplitVOptions(Table):
    __slots__ = ('num_splits',)
    FIELDS = (
        Field("num_splits", 0, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        num_splits: int = 0,
    ) -> None:
        self.num_splits = num_splits


class UniqueOptions(Table):
    __slots__ = ('idx_out_type',)
    FIELDS = (
        Field("idx_out_type", 0, Kind.SCALAR, TensorType.INT32, dtype="i1", enum=TensorType),
    )

    def __init__(
        self,
        idx_out_type: TensorType = TensorType.INT32,
    ) -> None:
        self.idx_out_type = idx_out_type


class ReverseV2Options(Table):
    __slots__ = ()


class WhereOptions(Table):
    __slots__ = ()


class RankOptions(Table):
    __slots__ = ()


class ReverseSequenceOptions(Table):
    __slots__ = ('batch_dim', 'seq_dim')
    FIELDS = (
        Field("seq_dim", 0, Kind.SCALAR, 0, dtype="<i4"),
        Field("batch_dim", 1, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        seq_dim: int = 0,
        batch_dim: int = 0,
    ) -> None:
        self.seq_dim = seq_dim
        self.batch_dim = batch_dim


class QuantizeOptions(Table):
    __slots__ = ()


class WhileOptions(Table):
    __slots__ = ('body_subgraph_index', 'cond_subgraph_index')
    FIELDS = (
        Field("cond_subgraph_index", 0, Kind.SCALAR, 0, dtype="<i4"),
        Field("body_subgraph_index", 1, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        cond_subgraph_index: int = 0,
        body_subgraph_index: int = 0,
    ) -> None:
        self.cond_subgraph_index = cond_subgraph_index
        self.body_subgraph_index = body_subgraph_index


class ScatterNdOptions(Table):
    __slots__ = ()


class SelectV2Options(Table):
    __slots__ = ()


class SegmentSumOptions(Table):
    __slots__ = ()


class Rfft2dOptions(Table):
    __slots__ = ()


class VarHandleOptions(Table):
    __slots__ = ('container', 'shared_name')
    FIELDS = (
        Field("container", 0, Kind.STRING, NO_TEXT),
        Field("shared_name", 1, Kind.STRING, NO_TEXT),
    )

    def __init__(
        self,
        container: str = NO_TEXT,
        shared_name: str = NO_TEXT,
    ) -> None:
        self.container = container
        self.shared_name = shared_name


class ReadVariableOptions(Table):
    __slots__ = ()


class RandomOptions(Table):
    __slots__ = ('seed', 'seed2')
    FIELDS = (
        Field("seed", 0, Kind.SCALAR, 0, dtype="<i8"),
        Field("seed2", 1, Kind.SCALAR, 0, dtype="<i8"),
    )

    def __init__(
        self,
        seed: int = 0,
        seed2: int = 0,
    ) -> None:
        self.seed = seed
        self.seed2 = seed2


class UnsortedSegmentProdOptions(Table):
    __slots__ = ()


class UnsortedSegmentMaxOptions(Table):
    __slots__ = ()


class UnsortedSegmentMinOptions(Table):
    __slots__ = ()


class UnsortedSegmentSumOptions(Table):
    __slots__ = ()


class SignOptions(Table):
    __slots__ = ()


class RightShiftOptions(Table):
    __slots__ = ()


class StablehloConcatenateOptions(Table):
    __slots__ = ('dimension',)
    FIELDS = (
        Field("dimension", 0, Kind.SCALAR, 0, dtype="<i8"),
    )

    def __init__(
        self,
        dimension: int = 0,
    ) -> None:
        self.dimension = dimension


class StablehloBroadcastInDimOptions(Table):
    __slots__ = ('broadcast_dimensions',)
    FIELDS = (
        Field("broadcast_dimensions", 0, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
    )

    def __init__(
        self,
        broadcast_dimensions: tuple[int, ...] = NO_ITEMS,
    ) -> None:
        self.broadcast_dimensions = broadcast_dimensions


class StablehloSliceOptions(Table):
    __slots__ = ('limit_indices', 'start_indices', 'strides')
    FIELDS = (
        Field("start_indices", 0, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("limit_indices", 1, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("strides", 2, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
    )

    def __init__(
        self,
        start_indices: tuple[int, ...] = NO_ITEMS,
        limit_indices: tuple[int, ...] = NO_ITEMS,
        strides: tuple[int, ...] = NO_ITEMS,
    ) -> None:
        self.start_indices = start_indices
        self.limit_indices = limit_indices
        self.strides = strides


class StablehloConvolutionOptions(Table):
    __slots__ = ('batch_group_count', 'feature_group_count', 'input_batch_dimension', 'input_feature_dimension', 'input_spatial_dimensions', 'kernel_input_feature_dimension', 'kernel_output_feature_dimension', 'kernel_spatial_dimensions', 'lhs_dilation', 'output_batch_dimension', 'output_feature_dimension', 'output_spatial_dimensions', 'padding', 'precision_config', 'rhs_dilation', 'window_reversal', 'window_strides')
    FIELDS = (
        Field("window_strides", 0, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("padding", 1, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("lhs_dilation", 2, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("rhs_dilation", 3, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("window_reversal", 4, Kind.TUPLE, NO_ITEMS, dtype="?"),
        Field("input_batch_dimension", 5, Kind.SCALAR, 0, dtype="<i8"),
        Field("input_feature_dimension", 6, Kind.SCALAR, 0, dtype="<i8"),
        Field("input_spatial_dimensions", 7, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("kernel_input_feature_dimension", 8, Kind.SCALAR, 0, dtype="<i8"),
        Field("kernel_output_feature_dimension", 9, Kind.SCALAR, 0, dtype="<i8"),
        Field("kernel_spatial_dimensions", 10, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("output_batch_dimension", 11, Kind.SCALAR, 0, dtype="<i8"),
        Field("output_feature_dimension", 12, Kind.SCALAR, 0, dtype="<i8"),
        Field("output_spatial_dimensions", 13, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("feature_group_count", 14, Kind.SCALAR, 0, dtype="<i8"),
        Field("batch_group_count", 15, Kind.SCALAR, 0, dtype="<i8"),
        Field("precision_config", 16, Kind.TUPLE, NO_ITEMS, dtype="<u4", enum=StablehloPrecisionConfig),
    )

    def __init__(
        self,
        window_strides: tuple[int, ...] = NO_ITEMS,
        padding: tuple[int, ...] = NO_ITEMS,
        lhs_dilation: tuple[int, ...] = NO_ITEMS,
        rhs_dilation: tuple[int, ...] = NO_ITEMS,
        window_reversal: tuple[bool, ...] = NO_ITEMS,
        input_batch_dimension: int = 0,
        input_feature_dimension: int = 0,
        input_spatial_dimensions: tuple[int, ...] = NO_ITEMS,
        kernel_input_feature_dimension: int = 0,
        kernel_output_feature_dimension: int = 0,
        kernel_spatial_dimensions: tuple[int, ...] = NO_ITEMS,
        output_batch_dimension: int = 0,
        output_feature_dimension: int = 0,
        output_spatial_dimensions: tuple[int, ...] = NO_ITEMS,
        feature_group_count: int = 0,
        batch_group_count: int = 0,
        precision_config: tuple[StablehloPrecisionConfig, ...] = NO_ITEMS,
    ) -> None:
        self.window_strides = window_strides
        self.padding = padding
        self.lhs_dilation = lhs_dilation
        self.rhs_dilation = rhs_dilation
        self.window_reversal = window_reversal
        self.input_batch_dimension = input_batch_dimension
        self.input_feature_dimension = input_feature_dimension
        self.input_spatial_dimensions = input_spatial_dimensions
        self.kernel_input_feature_dimension = kernel_input_feature_dimension
        self.kernel_output_feature_dimension = kernel_output_feature_dimension
        self.kernel_spatial_dimensions = kernel_spatial_dimensions
        self.output_batch_dimension = output_batch_dimension
        self.output_feature_dimension = output_feature_dimension
        self.output_spatial_dimensions = output_spatial_dimensions
        self.feature_group_count = feature_group_count
        self.batch_group_count = batch_group_count
        self.precision_config = precision_config


class StablehloCustomCallOptions(Table):
    __slots__ = ('api_version', 'backend_config', 'call_target_name', 'called_computations', 'custom_attributes', 'has_side_effect')
    FIELDS = (
        Field("call_target_name", 0, Kind.STRING, NO_TEXT),
        Field("has_side_effect", 1, Kind.SCALAR, False, dtype="?"),
        Field("backend_config", 2, Kind.STRING, NO_TEXT),
        Field("api_version", 3, Kind.SCALAR, 0, dtype="<i4"),
        Field("called_computations", 4, Kind.TUPLE, NO_ITEMS, dtype="<i4"),
        Field("custom_attributes", 5, Kind.BYTES, None, dtype="u1"),
    )

    def __init__(
        self,
        call_target_name: str = NO_TEXT,
        has_side_effect: bool = False,
        backend_config: str = NO_TEXT,
        api_version: int = 0,
        called_computations: tuple[int, ...] = NO_ITEMS,
        custom_attributes: bytes | None = None,
    ) -> None:
        self.call_target_name = call_target_name
        self.has_side_effect = has_side_effect
        self.backend_config = backend_config
        self.api_version = api_version
        self.called_computations = called_computations
        self.custom_attributes = custom_attributes


class StablehloReduceOptions(Table):
    __slots__ = ('body_subgraph_index', 'dimensions')
    FIELDS = (
        Field("dimensions", 0, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("body_subgraph_index", 1, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        dimensions: tuple[int, ...] = NO_ITEMS,
        body_subgraph_index: int = 0,
    ) -> None:
        self.dimensions = dimensions
        self.body_subgraph_index = body_subgraph_index


class StablehloScatterOptions(Table):
    __slots__ = ('index_vector_dim', 'indices_are_sorted', 'inserted_window_dims', 'scatter_dims_to_operand_dims', 'unique_indices', 'update_computation_subgraph_index', 'update_window_dims')
    FIELDS = (
        Field("indices_are_sorted", 0, Kind.SCALAR, False, dtype="?"),
        Field("update_window_dims", 1, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("inserted_window_dims", 2, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("scatter_dims_to_operand_dims", 3, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("index_vector_dim", 4, Kind.SCALAR, 0, dtype="<i8"),
        Field("unique_indices", 5, Kind.SCALAR, False, dtype="?"),
        Field("update_computation_subgraph_index", 6, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        indices_are_sorted: bool = False,
        update_window_dims: tuple[int, ...] = NO_ITEMS,
        inserted_window_dims: tuple[int, ...] = NO_ITEMS,
        scatter_dims_to_operand_dims: tuple[int, ...] = NO_ITEMS,
        index_vector_dim: int = 0,
        unique_indices: bool = False,
        update_computation_subgraph_index: int = 0,
    ) -> None:
        self.indices_are_sorted = indices_are_sorted
        self.update_window_dims = update_window_dims
        self.inserted_window_dims = inserted_window_dims
        self.scatter_dims_to_operand_dims = scatter_dims_to_operand_dims
        self.index_vector_dim = index_vector_dim
        self.unique_indices = unique_indices
        self.update_computation_subgraph_index = update_computation_subgraph_index


class StablehloCompareOptions(Table):
    __slots__ = ('compare_type', 'comparison_direction')
    FIELDS = (
        Field("comparison_direction", 0, Kind.SCALAR, StablehloComparisonDirection.STABLEHLO_COMPARISON_DIRECTION_EQ, dtype="<u4", enum=StablehloComparisonDirection),
        Field("compare_type", 1, Kind.SCALAR, StablehloComparisonType.STABLEHLO_COMPARISON_TYPE_NOTYPE, dtype="<u4", enum=StablehloComparisonType),
    )

    def __init__(
        self,
        comparison_direction: StablehloComparisonDirection = StablehloComparisonDirection.STABLEHLO_COMPARISON_DIRECTION_EQ,
        compare_type: StablehloComparisonType = StablehloComparisonType.STABLEHLO_COMPARISON_TYPE_NOTYPE,
    ) -> None:
        self.comparison_direction = comparison_direction
        self.compare_type = compare_type


class StablehloDynamicSliceOptions(Table):
    __slots__ = ('slice_sizes',)
    FIELDS = (
        Field("slice_sizes", 0, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
    )

    def __init__(
        self,
        slice_sizes: tuple[int, ...] = NO_ITEMS,
    ) -> None:
        self.slice_sizes = slice_sizes


class StablehloPadOptions(Table):
    __slots__ = ('edge_padding_high', 'edge_padding_low', 'interior_padding')
    FIELDS = (
        Field("edge_padding_low", 0, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("edge_padding_high", 1, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("interior_padding", 2, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
    )

    def __init__(
        self,
        edge_padding_low: tuple[int, ...] = NO_ITEMS,
        edge_padding_high: tuple[int, ...] = NO_ITEMS,
        interior_padding: tuple[int, ...] = NO_ITEMS,
    ) -> None:
        self.edge_padding_low = edge_padding_low
        self.edge_padding_high = edge_padding_high
        self.interior_padding = interior_padding


class StablehloIotaOptions(Table):
    __slots__ = ('iota_dimension',)
    FIELDS = (
        Field("iota_dimension", 0, Kind.SCALAR, 0, dtype="<i8"),
    )

    def __init__(
        self,
        iota_dimension: int = 0,
    ) -> None:
        self.iota_dimension = iota_dimension


class StablehloDotGeneralOptions(Table):
    __slots__ = ('lhs_batching_dimensions', 'lhs_contracting_dimensions', 'precision_config', 'rhs_batching_dimensions', 'rhs_contracting_dimensions')
    FIELDS = (
        Field("lhs_batching_dimensions", 0, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("rhs_batching_dimensions", 1, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("lhs_contracting_dimensions", 2, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("rhs_contracting_dimensions", 3, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("precision_config", 4, Kind.TUPLE, NO_ITEMS, dtype="<u4", enum=StablehloPrecisionConfig),
    )

    def __init__(
        self,
        lhs_batching_dimensions: tuple[int, ...] = NO_ITEMS,
        rhs_batching_dimensions: tuple[int, ...] = NO_ITEMS,
        lhs_contracting_dimensions: tuple[int, ...] = NO_ITEMS,
        rhs_contracting_dimensions: tuple[int, ...] = NO_ITEMS,
        precision_config: tuple[StablehloPrecisionConfig, ...] = NO_ITEMS,
    ) -> None:
        self.lhs_batching_dimensions = lhs_batching_dimensions
        self.rhs_batching_dimensions = rhs_batching_dimensions
        self.lhs_contracting_dimensions = lhs_contracting_dimensions
        self.rhs_contracting_dimensions = rhs_contracting_dimensions
        self.precision_config = precision_config


class StablehloReduceWindowOptions(Table):
    __slots__ = ('base_dilations', 'body_subgraph_index', 'padding', 'window_dilations', 'window_dimensions', 'window_strides')
    FIELDS = (
        Field("window_dimensions", 0, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("window_strides", 1, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("base_dilations", 2, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("window_dilations", 3, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("padding", 4, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("body_subgraph_index", 5, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        window_dimensions: tuple[int, ...] = NO_ITEMS,
        window_strides: tuple[int, ...] = NO_ITEMS,
        base_dilations: tuple[int, ...] = NO_ITEMS,
        window_dilations: tuple[int, ...] = NO_ITEMS,
        padding: tuple[int, ...] = NO_ITEMS,
        body_subgraph_index: int = 0,
    ) -> None:
        self.window_dimensions = window_dimensions
        self.window_strides = window_strides
        self.base_dilations = base_dilations
        self.window_dilations = window_dilations
        self.padding = padding
        self.body_subgraph_index = body_subgraph_index


class StablehloSortOptions(Table):
    __slots__ = ('comparator_subgraph_index', 'dimension', 'is_stable')
    FIELDS = (
        Field("dimension", 0, Kind.SCALAR, 0, dtype="<i8"),
        Field("is_stable", 1, Kind.SCALAR, False, dtype="?"),
        Field("comparator_subgraph_index", 2, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        dimension: int = 0,
        is_stable: bool = False,
        comparator_subgraph_index: int = 0,
    ) -> None:
        self.dimension = dimension
        self.is_stable = is_stable
        self.comparator_subgraph_index = comparator_subgraph_index


class StablehloWhileOptions(Table):
    __slots__ = ('body_subgraph_index', 'cond_subgraph_index')
    FIELDS = (
        Field("cond_subgraph_index", 0, Kind.SCALAR, 0, dtype="<i4"),
        Field("body_subgraph_index", 1, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        cond_subgraph_index: int = 0,
        body_subgraph_index: int = 0,
    ) -> None:
        self.cond_subgraph_index = cond_subgraph_index
        self.body_subgraph_index = body_subgraph_index


class StablehloGatherOptions(Table):
    __slots__ = ('collapsed_slice_dims', 'index_vector_dim', 'indices_are_sorted', 'offset_dims', 'slice_sizes', 'start_index_map')
    FIELDS = (
        Field("offset_dims", 0, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("collapsed_slice_dims", 1, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("start_index_map", 2, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("index_vector_dim", 3, Kind.SCALAR, 0, dtype="<i8"),
        Field("slice_sizes", 4, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
        Field("indices_are_sorted", 5, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        offset_dims: tuple[int, ...] = NO_ITEMS,
        collapsed_slice_dims: tuple[int, ...] = NO_ITEMS,
        start_index_map: tuple[int, ...] = NO_ITEMS,
        index_vector_dim: int = 0,
        slice_sizes: tuple[int, ...] = NO_ITEMS,
        indices_are_sorted: bool = False,
    ) -> None:
        self.offset_dims = offset_dims
        self.collapsed_slice_dims = collapsed_slice_dims
        self.start_index_map = start_index_map
        self.index_vector_dim = index_vector_dim
        self.slice_sizes = slice_sizes
        self.indices_are_sorted = indices_are_sorted


class StablehloTransposeOptions(Table):
    __slots__ = ('permutation',)
    FIELDS = (
        Field("permutation", 0, Kind.TUPLE, NO_ITEMS, dtype="<i8"),
    )

    def __init__(
        self,
        permutation: tuple[int, ...] = NO_ITEMS,
    ) -> None:
        self.permutation = permutation


class StablehloRngBitGeneratorOptions(Table):
    __slots__ = ('algorithm',)
    FIELDS = (
        Field("algorithm", 0, Kind.SCALAR, RngAlgorithm.DEFAULT, dtype="i1", enum=RngAlgorithm),
    )

    def __init__(
        self,
        algorithm: RngAlgorithm = RngAlgorithm.DEFAULT,
    ) -> None:
        self.algorithm = algorithm


class ReduceWindowOptions(Table):
    __slots__ = ('reduce_function',)
    FIELDS = (
        Field("reduce_function", 0, Kind.SCALAR, ReduceWindowFunction.UNSUPPORTED, dtype="<i4", enum=ReduceWindowFunction),
    )

    def __init__(
        self,
        reduce_function: ReduceWindowFunction = ReduceWindowFunction.UNSUPPORTED,
    ) -> None:
        self.reduce_function = reduce_function


class StableHLOCompositeOptions(Table):
    __slots__ = ('composite_attributes', 'composite_attributes_format', 'decomposition_subgraph_index', 'name', 'version')
    FIELDS = (
        Field("name", 0, Kind.STRING, NO_TEXT),
        Field("decomposition_subgraph_index", 1, Kind.SCALAR, 0, dtype="<i4"),
        Field("composite_attributes", 2, Kind.BYTES, None, dtype="u1"),
        Field("composite_attributes_format", 3, Kind.SCALAR, CustomOptionsFormat.FLEXBUFFERS, dtype="i1", enum=CustomOptionsFormat),
        Field("version", 4, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        name: str = NO_TEXT,
        decomposition_subgraph_index: int = 0,
        composite_attributes: bytes | None = None,
        composite_attributes_format: CustomOptionsFormat = CustomOptionsFormat.FLEXBUFFERS,
        version: int = 0,
    ) -> None:
        self.name = name
        self.decomposition_subgraph_index = decomposition_subgraph_index
        self.composite_attributes = composite_attributes
        self.composite_attributes_format = composite_attributes_format
        self.version = version


class StablehloShiftLeftOptions(Table):
    __slots__ = ()


class StablehloCaseOptions(Table):
    __slots__ = ('branch_subgraph_indices',)
    FIELDS = (
        Field("branch_subgraph_indices", 0, Kind.TUPLE, NO_ITEMS, dtype="<i4"),
    )

    def __init__(
        self,
        branch_subgraph_indices: tuple[int, ...] = NO_ITEMS,
    ) -> None:
        self.branch_subgraph_indices = branch_subgraph_indices


class TensorMap(Table):
    __slots__ = ('name', 'tensor_index')
    FIELDS = (
        Field("name", 0, Kind.STRING, NO_TEXT),
        Field("tensor_index", 1, Kind.SCALAR, 0, dtype="<u4"),
    )

    def __init__(
        self,
        name: str = NO_TEXT,
        tensor_index: int = 0,
    ) -> None:
        self.name = name
        self.tensor_index = tensor_index


class VariantSubType(Table):
    __slots__ = ('has_rank', 'shape', 'type')
    FIELDS = (
        Field("shape", 0, Kind.TUPLE, NO_ITEMS, dtype="<i4"),
        Field("type", 1, Kind.SCALAR, TensorType.FLOAT32, dtype="i1", enum=TensorType),
        Field("has_rank", 2, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        shape: tuple[int, ...] = NO_ITEMS,
        type: TensorType = TensorType.FLOAT32,
        has_rank: bool = False,
    ) -> None:
        self.shape = shape
        self.type = type
        self.has_rank = has_rank


class DimensionMetadata(Table):
    __slots__ = ('array_indices', 'array_segments', 'dense_size', 'format')
    FIELDS = (
        Field("format", 0, Kind.SCALAR, DimensionType.DENSE, dtype="i1", enum=DimensionType),
        Field("dense_size", 1, Kind.SCALAR, 0, dtype="<i4"),
        Field("array_segments", 3, Kind.UNION, None, tables=(Int32Vector, Uint16Vector, Uint8Vector,)),
        Field("array_indices", 5, Kind.UNION, None, tables=(Int32Vector, Uint16Vector, Uint8Vector,)),
    )

    def __init__(
        self,
        format: DimensionType = DimensionType.DENSE,
        dense_size: int = 0,
        array_segments: Table | None = None,
        array_indices: Table | None = None,
    ) -> None:
        self.format = format
        self.dense_size = dense_size
        self.array_segments = array_segments
        self.array_indices = array_indices


class QuantizationParameters(Table):
    __slots__ = ('details', 'max', 'min', 'quantized_dimension', 'scale', 'zero_point')
    FIELDS = (
        Field("min", 0, Kind.ARRAY, NO_ARRAY, dtype="<f4"),
        Field("max", 1, Kind.ARRAY, NO_ARRAY, dtype="<f4"),
        Field("scale", 2, Kind.ARRAY, NO_ARRAY, dtype="<f4"),
        Field("zero_point", 3, Kind.ARRAY, NO_ARRAY, dtype="<i8"),
        Field("details", 5, Kind.UNION, None, tables=(CustomQuantization, BlockwiseQuantization, MultiAxisQuantization,)),
        Field("quantized_dimension", 6, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        min: Array = NO_ARRAY,
        max: Array = NO_ARRAY,
        scale: Array = NO_ARRAY,
        zero_point: Array = NO_ARRAY,
        details: Table | None = None,
        quantized_dimension: int = 0,
    ) -> None:
        self.min = min
        self.max = max
        self.scale = scale
        self.zero_point = zero_point
        self.details = details
        self.quantized_dimension = quantized_dimension


class Operator(Table):
    __slots__ = ('builtin_options', 'builtin_options_2', 'custom_options', 'custom_options_format', 'debug_metadata_index', 'inputs', 'intermediates', 'large_custom_options_offset', 'large_custom_options_size', 'mutating_variable_inputs', 'opcode_index', 'outputs')
    FIELDS = (
        Field("opcode_index", 0, Kind.SCALAR, 0, dtype="<u4"),
        Field("inputs", 1, Kind.TUPLE, NO_ITEMS, dtype="<i4"),
        Field("outputs", 2, Kind.TUPLE, NO_ITEMS, dtype="<i4"),
        Field("builtin_options", 4, Kind.UNION, None, tables=(Conv2DOptions, DepthwiseConv2DOptions, ConcatEmbeddingsOptions, LSHProjectionOptions, Pool2DOptions, SVDFOptions, RNNOptions, FullyConnectedOptions, SoftmaxOptions, ConcatenationOptions, AddOptions, L2NormOptions, LocalResponseNormalizationOptions, LSTMOptions, ResizeBilinearOptions, CallOptions, ReshapeOptions, SkipGramOptions, SpaceToDepthOptions, EmbeddingLookupSparseOptions, MulOptions, PadOptions, GatherOptions, BatchToSpaceNDOptions, SpaceToBatchNDOptions, TransposeOptions, ReducerOptions, SubOptions, DivOptions, SqueezeOptions, SequenceRNNOptions, StridedSliceOptions, ExpOptions, TopKV2Options, SplitOptions, LogSoftmaxOptions, CastOptions, DequantizeOptions, MaximumMinimumOptions, ArgMaxOptions, LessOptions, NegOptions, PadV2Options, GreaterOptions, GreaterEqualOptions, LessEqualOptions, SelectOptions, SliceOptions, TransposeConvOptions, SparseToDenseOptions, TileOptions, ExpandDimsOptions, EqualOptions, NotEqualOptions, ShapeOptions, PowOptions, ArgMinOptions, FakeQuantOptions, PackOptions, LogicalOrOptions, OneHotOptions, LogicalAndOptions, LogicalNotOptions, UnpackOptions, FloorDivOptions, SquareOptions, ZerosLikeOptions, FillOptions, BidirectionalSequenceLSTMOptions, BidirectionalSequenceRNNOptions, UnidirectionalSequenceLSTMOptions, FloorModOptions, RangeOptions, ResizeNearestNeighborOptions, LeakyReluOptions, SquaredDifferenceOptions, MirrorPadOptions, AbsOptions, SplitVOptions, UniqueOptions, ReverseV2Options, AddNOptions, GatherNdOptions, CosOptions, WhereOptions, RankOptions, ReverseSequenceOptions, MatrixDiagOptions, QuantizeOptions, MatrixSetDiagOptions, HardSwishOptions, IfOptions, WhileOptions, DepthToSpaceOptions, NonMaxSuppressionV4Options, NonMaxSuppressionV5Options, ScatterNdOptions, SelectV2Options, DensifyOptions, SegmentSumOptions, BatchMatMulOptions, CumsumOptions, CallOnceOptions, BroadcastToOptions, Rfft2dOptions, Conv3DOptions, HashtableOptions, HashtableFindOptions, HashtableImportOptions, HashtableSizeOptions, VarHandleOptions, ReadVariableOptions, AssignVariableOptions, RandomOptions, BucketizeOptions, GeluOptions, DynamicUpdateSliceOptions, UnsortedSegmentProdOptions, UnsortedSegmentMaxOptions, UnsortedSegmentMinOptions, UnsortedSegmentSumOptions, ATan2Options, SignOptions, BitcastOptions, BitwiseXorOptions, RightShiftOptions,)),
        Field("custom_options", 5, Kind.BLOB, None, dtype="u1"),
        Field("custom_options_format", 6, Kind.SCALAR, CustomOptionsFormat.FLEXBUFFERS, dtype="i1", enum=CustomOptionsFormat),
        Field("mutating_variable_inputs", 7, Kind.TUPLE, NO_ITEMS, dtype="?"),
        Field("intermediates", 8, Kind.TUPLE, NO_ITEMS, dtype="<i4"),
        Field("large_custom_options_offset", 9, Kind.SCALAR, 0, dtype="<u8"),
        Field("large_custom_options_size", 10, Kind.SCALAR, 0, dtype="<u8"),
        Field("builtin_options_2", 12, Kind.UNION, None, tables=(StablehloConcatenateOptions, StablehloBroadcastInDimOptions, StablehloSliceOptions, StablehloConvolutionOptions, StablehloCustomCallOptions, StablehloReduceOptions, StablehloScatterOptions, StablehloCompareOptions, StablehloDynamicSliceOptions, StablehloPadOptions, StablehloIotaOptions, StablehloDotGeneralOptions, StablehloReduceWindowOptions, StablehloSortOptions, StablehloWhileOptions, StablehloGatherOptions, StablehloTransposeOptions, DilateOptions, StablehloRngBitGeneratorOptions, ReduceWindowOptions, StableHLOCompositeOptions, StablehloShiftLeftOptions, StablehloCaseOptions,)),
        Field("debug_metadata_index", 13, Kind.SCALAR, -1, dtype="<i4"),
    )

    def __init__(
        self,
        opcode_index: int = 0,
        inputs: tuple[int, ...] = NO_ITEMS,
        outputs: tuple[int, ...] = NO_ITEMS,
        builtin_options: Table | None = None,
        custom_options: bytes | None = None,
        custom_options_format: CustomOptionsFormat = CustomOptionsFormat.FLEXBUFFERS,
        mutating_variable_inputs: tuple[bool, ...] = NO_ITEMS,
        intermediates: tuple[int, ...] = NO_ITEMS,
        large_custom_options_offset: int = 0,
        large_custom_options_size: int = 0,
        builtin_options_2: Table | None = None,
        debug_metadata_index: int = -1,
    ) -> None:
        self.opcode_index = opcode_index
        self.inputs = inputs
        self.outputs = outputs
        self.builtin_options = builtin_options
        self.custom_options = custom_options
        self.custom_options_format = custom_options_format
        self.mutating_variable_inputs = mutating_variable_inputs
        self.intermediates = intermediates
        self.large_custom_options_offset = large_custom_options_offset
        self.large_custom_options_size = large_custom_options_size
        self.builtin_options_2 = builtin_options_2
        self.debug_metadata_index = debug_metadata_index


class SignatureDef(Table):
    __slots__ = ('deprecated_tag', 'inputs', 'outputs', 'signature_key', 'subgraph_index')
    FIELDS = (
        Field("inputs", 0, Kind.TABLES, NO_ITEMS, tables=(TensorMap,)),
        Field("outputs", 1, Kind.TABLES, NO_ITEMS, tables=(TensorMap,)),
        Field("signature_key", 2, Kind.STRING, NO_TEXT),
        Field("deprecated_tag", 3, Kind.STRING, NO_TEXT),
        Field("subgraph_index", 4, Kind.SCALAR, 0, dtype="<u4"),
    )

    def __init__(
        self,
        inputs: Sequence[TensorMap] = NO_ITEMS,
        outputs: Sequence[TensorMap] = NO_ITEMS,
        signature_key: str = NO_TEXT,
        deprecated_tag: str = NO_TEXT,
        subgraph_index: int = 0,
    ) -> None:
        self.inputs = inputs
        self.outputs = outputs
        self.signature_key = signature_key
        self.deprecated_tag = deprecated_tag
        self.subgraph_index = subgraph_index


class SparsityParameters(Table):
    __slots__ = ('block_map', 'dim_metadata', 'traversal_order')
    FIELDS = (
        Field("traversal_order", 0, Kind.TUPLE, NO_ITEMS, dtype="<i4"),
        Field("block_map", 1, Kind.TUPLE, NO_ITEMS, dtype="<i4"),
        Field("dim_metadata", 2, Kind.TABLES, NO_ITEMS, tables=(DimensionMetadata,)),
    )

    def __init__(
        self,
        traversal_order: tuple[int, ...] = NO_ITEMS,
        block_map: tuple[int, ...] = NO_ITEMS,
        dim_metadata: Sequence[DimensionMetadata] = NO_ITEMS,
    ) -> None:
        self.traversal_order = traversal_order
        self.block_map = block_map
        self.dim_metadata = dim_metadata


class Tensor(Table):
    __slots__ = ('buffer', 'external_buffer', 'has_rank', 'is_variable', 'name', 'quantization', 'shape', 'shape_signature', 'sparsity', 'type', 'variant_tensors')
    FIELDS = (
        Field("shape", 0, Kind.TUPLE, NO_ITEMS, dtype="<i4"),
        Field("type", 1, Kind.SCALAR, TensorType.FLOAT32, dtype="i1", enum=TensorType),
        Field("buffer", 2, Kind.SCALAR, 0, dtype="<u4"),
        Field("name", 3, Kind.STRING, NO_TEXT),
        Field("quantization", 4, Kind.TABLE, None, tables=(QuantizationParameters,)),
        Field("is_variable", 5, Kind.SCALAR, False, dtype="?"),
        Field("sparsity", 6, Kind.TABLE, None, tables=(SparsityParameters,)),
        Field("shape_signature", 7, Kind.TUPLE, NO_ITEMS, dtype="<i4"),
        Field("has_rank", 8, Kind.SCALAR, False, dtype="?"),
        Field("variant_tensors", 9, Kind.TABLES, NO_ITEMS, tables=(VariantSubType,)),
        Field("external_buffer", 10, Kind.SCALAR, 0, dtype="<u4"),
    )

    def __init__(
        self,
        shape: tuple[int, ...] = NO_ITEMS,
        type: TensorType = TensorType.FLOAT32,
        buffer: int = 0,
        name: str = NO_TEXT,
        quantization: QuantizationParameters | None = None,
        is_variable: bool = False,
        sparsity: SparsityParameters | None = None,
        shape_signature: tuple[int, ...] = NO_ITEMS,
        has_rank: bool = False,
        variant_tensors: Sequence[VariantSubType] = NO_ITEMS,
        external_buffer: int = 0,
    ) -> None:
        self.shape = shape
        self.type = type
        self.buffer = buffer
        self.name = name
        self.quantization = quantization
        self.is_variable = is_variable
        self.sparsity = sparsity
        self.shape_signature = shape_signature
        self.has_rank = has_rank
        self.variant_tensors = variant_tensors
        self.external_buffer = external_buffer


class SubGraph(Table):
    __slots__ = ('debug_metadata_index', 'inputs', 'name', 'operators', 'outputs', 'tensors')
    FIELDS = (
        Field("tensors", 0, Kind.TABLES, NO_ITEMS, tables=(Tensor,)),
        Field("inputs", 1, Kind.TUPLE, NO_ITEMS, dtype="<i4"),
        Field("outputs", 2, Kind.TUPLE, NO_ITEMS, dtype="<i4"),
        Field("operators", 3, Kind.TABLES, NO_ITEMS, tables=(Operator,)),
        Field("name", 4, Kind.STRING, NO_TEXT),
        Field("debug_metadata_index", 5, Kind.SCALAR, -1, dtype="<i4"),
    )

    def __init__(
        self,
        tensors: Sequence[Tensor] = NO_ITEMS,
        inputs: tuple[int, ...] = NO_ITEMS,
        outputs: tuple[int, ...] = NO_ITEMS,
        operators: Sequence[Operator] = NO_ITEMS,
        name: str = NO_TEXT,
        debug_metadata_index: int = -1,
    ) -> None:
        self.tensors = tensors
        self.inputs = inputs
        self.outputs = outputs
        self.operators = operators
        self.name = name
        self.debug_metadata_index = debug_metadata_index


class Model(Table):
    __slots__ = ('buffers', 'description', 'external_buffer_groups', 'external_buffers', 'metadata', 'metadata_buffer', 'operator_codes', 'signature_defs', 'subgraphs', 'version')
    FIELDS = (
        Field("version", 0, Kind.SCALAR, 0, dtype="<u4"),
        Field("operator_codes", 1, Kind.TABLES, NO_ITEMS, tables=(OperatorCode,)),
        Field("subgraphs", 2, Kind.TABLES, NO_ITEMS, tables=(SubGraph,)),
        Field("description", 3, Kind.STRING, NO_TEXT),
        Field("buffers", 4, Kind.TABLES, NO_ITEMS, tables=(Buffer,)),
        Field("metadata_buffer", 5, Kind.TUPLE, NO_ITEMS, dtype="<i4"),
        Field("metadata", 6, Kind.TABLES, NO_ITEMS, tables=(Metadata,)),
        Field("signature_defs", 7, Kind.TABLES, NO_ITEMS, tables=(SignatureDef,)),
        Field("external_buffer_groups", 8, Kind.TABLES, NO_ITEMS, tables=(ExternalBufferGroup,)),
        Field("external_buffers", 9, Kind.TABLES, NO_ITEMS, tables=(ExternalBuffer,)),
    )

    def __init__(
        self,
        version: int = 0,
        operator_codes: Sequence[OperatorCode] = NO_ITEMS,
        subgraphs: Sequence[SubGraph] = NO_ITEMS,
        description: str = NO_TEXT,
        buffers: Sequence[Buffer] = NO_ITEMS,
        metadata_buffer: tuple[int, ...] = NO_ITEMS,
        metadata: Sequence[Metadata] = NO_ITEMS,
        signature_defs: Sequence[SignatureDef] = NO_ITEMS,
        external_buffer_groups: Sequence[ExternalBufferGroup] = NO_ITEMS,
        external_buffers: Sequence[ExternalBuffer] = NO_ITEMS,
    ) -> None:
        self.version = version
        self.operator_codes = operator_codes
        self.subgraphs = subgraphs
        self.description = description
        self.buffers = buffers
        self.metadata_buffer = metadata_buffer
        self.metadata = metadata
        self.signature_defs = signature_defs
        self.external_buffer_groups = external_buffer_groups
        self.external_buffers = external_buffers


__all__ = [
    "ATan2Options", "AbsOptions", "ActivationFunctionType", "AddNOptions", "AddOptions",
    "ArgMaxOptions", "ArgMinOptions", "AssignVariableOptions", "BatchMatMulOptions",
    "BatchToSpaceNDOptions", "BidirectionalSequenceLSTMOptions", "BidirectionalSequenceRNNOptions",
    "BitcastOptions", "BitwiseXorOptions", "BlockwiseQuantization", "BroadcastToOptions",
    "BucketizeOptions", "Buffer", "BuiltinOperator", "CallOnceOptions", "CallOptions",
    "CastOptions", "CombinerType", "ConcatEmbeddingsOptions", "ConcatenationOptions",
    "Conv2DOptions", "Conv3DOptions", "CosOptions", "CumsumOptions", "CustomOptionsFormat",
    "CustomQuantization", "DensifyOptions", "DepthToSpaceOptions", "DepthwiseConv2DOptions",
    "DequantizeOptions", "DilateOptions", "DimensionMetadata", "DimensionType", "DivOptions",
    "DynamicUpdateSliceOptions", "EmbeddingLookupSparseOptions", "EqualOptions", "ExpOptions",
    "ExpandDimsOptions", "ExternalBuffer", "ExternalBufferGroup", "FakeQuantOptions", "FillOptions",
    "FloorDivOptions", "FloorModOptions", "FullyConnectedOptions",
    "FullyConnectedOptionsWeightsFormat", "GatherNdOptions", "GatherOptions", "GeluOptions",
    "GreaterEqualOptions", "GreaterOptions", "HardSwishOptions", "HashtableFindOptions",
    "HashtableImportOptions", "HashtableOptions", "HashtableSizeOptions", "IfOptions",
    "Int32Vector", "L2NormOptions", "LSHProjectionOptions", "LSHProjectionType", "LSTMKernelType",
    "LSTMOptions", "LeakyReluOptions", "LessEqualOptions", "LessOptions",
    "LocalResponseNormalizationOptions", "LogSoftmaxOptions", "LogicalAndOptions",
    "LogicalNotOptions", "LogicalOrOptions", "MatrixDiagOptions", "MatrixSetDiagOptions",
    "MaximumMinimumOptions", "Metadata", "MirrorPadMode", "MirrorPadOptions", "Model", "MulOptions",
    "MultiAxisQuantization", "NegOptions", "NonMaxSuppressionV4Options",
    "NonMaxSuppressionV5Options", "NotEqualOptions", "OneHotOptions", "Operator", "OperatorCode",
    "PackOptions", "PadOptions", "PadV2Options", "Padding", "Pool2DOptions", "PowOptions",
    "QuantizationParameters", "QuantizeOptions", "RNNOptions", "RandomOptions", "RangeOptions",
    "RankOptions", "ReadVariableOptions", "ReduceWindowFunction", "ReduceWindowOptions",
    "ReducerOptions", "ReshapeOptions", "ResizeBilinearOptions", "ResizeNearestNeighborOptions",
    "ReverseSequenceOptions", "ReverseV2Options", "Rfft2dOptions", "RightShiftOptions",
    "RngAlgorithm", "SVDFOptions", "ScatterNdOptions", "SegmentSumOptions", "SelectOptions",
    "SelectV2Options", "SequenceRNNOptions", "ShapeOptions", "SignOptions", "SignatureDef",
    "SkipGramOptions", "SliceOptions", "SoftmaxOptions", "SpaceToBatchNDOptions",
    "SpaceToDepthOptions", "SparseToDenseOptions", "SparsityParameters", "SplitOptions",
    "SplitVOptions", "SquareOptions", "SquaredDifferenceOptions", "SqueezeOptions",
    "StableHLOCompositeOptions", "StablehloBroadcastInDimOptions", "StablehloCaseOptions",
    "StablehloCompareOptions", "StablehloComparisonDirection", "StablehloComparisonType",
    "StablehloConcatenateOptions", "StablehloConvolutionOptions", "StablehloCustomCallOptions",
    "StablehloDotGeneralOptions", "StablehloDynamicSliceOptions", "StablehloGatherOptions",
    "StablehloIotaOptions", "StablehloPadOptions", "StablehloPrecisionConfig",
    "StablehloReduceOptions", "StablehloReduceWindowOptions", "StablehloRngBitGeneratorOptions",
    "StablehloScatterOptions", "StablehloShiftLeftOptions", "StablehloSliceOptions",
    "StablehloSortOptions", "StablehloTransposeOptions", "StablehloWhileOptions",
    "StridedSliceOptions", "SubGraph", "SubOptions", "Tensor", "TensorMap", "TensorType",
    "TileOptions", "TopKV2Options", "TransposeConvOptions", "TransposeOptions", "Uint16Vector",
    "Uint8Vector", "UnidirectionalSequenceLSTMOptions", "UniqueOptions", "UnpackOptions",
    "UnsortedSegmentMaxOptions", "UnsortedSegmentMinOptions", "UnsortedSegmentProdOptions",
    "UnsortedSegmentSumOptions", "VarHandleOptions", "VariantSubType", "WhereOptions",
    "WhileOptions", "ZerosLikeOptions"
]
