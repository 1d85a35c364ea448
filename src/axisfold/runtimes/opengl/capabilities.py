"""Reads what a context can do."""

import re

from axisfold.errors import DeviceError
from axisfold.planning.device.limits import DeviceClass, Limits
from axisfold.runtimes.opengl.functions import Context, Functions
from axisfold.tensors.storage import VECTOR_BYTES

GL_MAX_TEXTURE_SIZE = 0x0D33
GL_MAX_3D_TEXTURE_SIZE = 0x8073
GL_MAX_COMPUTE_SHARED_MEMORY_SIZE = 0x8262
GL_MAX_ARRAY_TEXTURE_LAYERS = 0x88FF
GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS = 0x90DB
GL_MAX_SHADER_STORAGE_BLOCK_SIZE = 0x90DE
GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT = 0x90DF
GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS = 0x90EB
GL_MAX_COMPUTE_WORK_GROUP_COUNT = 0x91BE
GL_MAX_COMPUTE_WORK_GROUP_SIZE = 0x91BF
GL_SUBGROUP_SIZE = 0x9532
GL_SUBGROUP_SUPPORTED_STAGES = 0x9533
GL_SUBGROUP_SUPPORTED_FEATURES = 0x9534
GL_COMPUTE_SHADER_BIT = 0x20
GL_SUBGROUP_BASIC_BIT = 0x01
GL_SUBGROUP_ARITHMETIC_BIT = 0x04
GL_SUBGROUP_SHUFFLE_BIT = 0x10
GL_SUBGROUP_SHUFFLE_RELATIVE_BIT = 0x20

ARITHMETIC_OPERATIONS = GL_SUBGROUP_BASIC_BIT | GL_SUBGROUP_ARITHMETIC_BIT
SHUFFLE_OPERATIONS = (
    GL_SUBGROUP_BASIC_BIT | GL_SUBGROUP_SHUFFLE_BIT | GL_SUBGROUP_SHUFFLE_RELATIVE_BIT
)
#: ModernGL and several drivers keep sizes and offsets in signed 32-bit integers.
LARGEST_ALLOCATION = (1 << 31) - 1
#: From this version on, every desktop context takes GLSL ES 3.1.
ES_COMPATIBLE_VERSION = 450
#: OpenGL ES has had compute shaders since this one.
ES_VERSION = 310

# OpenGL does not say what kind of device it drives, so we go by the renderer's name.
SOFTWARE_NAMES = re.compile(r"llvmpipe|softpipe|swiftshader|software|basic render", re.IGNORECASE)
DISCRETE_NAMES = re.compile(
    r"NVIDIA(?! Tegra)|GeForce|Quadro|Tesla|Radeon(\(TM\))? (RX|Pro)|Arc(\(TM\))? [AB]\d",
    re.IGNORECASE,
)


def device_class(renderer: str) -> DeviceClass:
    if SOFTWARE_NAMES.search(renderer):
        return "software"
    return "discrete" if DISCRETE_NAMES.search(renderer) else "integrated"


def takes_es_shaders(desktop: Context) -> bool:
    return bool(
        desktop.version_code >= ES_COMPATIBLE_VERSION
        or "GL_ARB_ES3_1_compatibility" in desktop.extensions
    )


def read_limits(context: Context, gl: Functions) -> Limits:
    renderer = context.info["GL_RENDERER"]
    if not (context.version_code >= ES_VERSION if gl.is_es else takes_es_shaders(context)):
        raise DeviceError(f"{renderer} cannot run GLSL ES 3.1; update its driver")
    context.clear_errors()  # `info` asks for some values that core contexts lack
    operations, subgroup_sizes = _subgroups(context, gl)
    alignment = max(gl.integer(GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT), VECTOR_BYTES)
    binding_bytes = min(gl.integer(GL_MAX_SHADER_STORAGE_BLOCK_SIZE), LARGEST_ALLOCATION)
    return Limits(
        workgroup_size=min(
            gl.integer(GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS),
            gl.integer(GL_MAX_COMPUTE_WORK_GROUP_SIZE, 0),
        ),
        groups_per_dimension=min(
            gl.integer(GL_MAX_COMPUTE_WORK_GROUP_COUNT, axis) for axis in range(3)
        ),
        binding_bytes=binding_bytes // alignment * alignment,
        buffer_bytes=LARGEST_ALLOCATION // alignment * alignment,
        shared_bytes=gl.integer(GL_MAX_COMPUTE_SHARED_MEMORY_SIZE),
        offset_alignment=alignment,
        storage_buffers=gl.integer(GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS),
        subgroup_arithmetic=operations & ARITHMETIC_OPERATIONS == ARITHMETIC_OPERATIONS,
        subgroup_shuffle=operations & SHUFFLE_OPERATIONS == SHUFFLE_OPERATIONS,
        subgroup_sizes=subgroup_sizes,
        texture_2d=gl.integer(GL_MAX_TEXTURE_SIZE),
        texture_3d=gl.integer(GL_MAX_3D_TEXTURE_SIZE),
        texture_layers=gl.integer(GL_MAX_ARRAY_TEXTURE_LAYERS),
        device_class=device_class(renderer),
    )


def _subgroups(context: Context, gl: Functions) -> tuple[int, tuple[int, int]]:
    """The operations that compute shaders have, and the range of sizes that may run."""
    smallest, largest = Limits().subgroup_sizes
    if "GL_KHR_shader_subgroup" not in context.extensions:
        return 0, (smallest, largest)
    in_compute = gl.integer(GL_SUBGROUP_SUPPORTED_STAGES) & GL_COMPUTE_SHADER_BIT
    operations = gl.integer(GL_SUBGROUP_SUPPORTED_FEATURES) if in_compute else 0
    size = gl.integer(GL_SUBGROUP_SIZE)
    # NVIDIA's hardware has one width. Others' compilers may pick a narrower one for each shader.
    is_fixed = "NVIDIA" in context.info["GL_VENDOR"]
    return operations, (size if is_fixed else min(smallest, size), size)
