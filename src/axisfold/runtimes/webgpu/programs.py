"""Compiles shaders, and binds them to resources."""

from typing import Any

import wgpu
from wgpu.backends.wgpu_native import GPUShaderModule, ffi, lib
from wgpu.backends.wgpu_native._api import libf

from axisfold.dialects.shader import Shader, Slot
from axisfold.runtimes.base import Binding
from axisfold.runtimes.webgpu.resources import VIEW_DIMENSIONS, Texture

SAMPLE_TYPES = {"float": "unfilterable-float", "signed": "sint", "unsigned": "uint"}


class Program:
    def __init__(self, device: wgpu.GPUDevice, shader: Shader) -> None:
        self._device = device
        module = _compile_trusted(device, shader.text)
        kinds = [*map(_binding_kind, shader.slots), {"buffer": {"type": "uniform"}}]
        self._layout = _create_layout(device, kinds)
        self.pipeline = device.create_compute_pipeline(
            layout=device.create_pipeline_layout(bind_group_layouts=[self._layout]),
            compute={"module": module, "entry_point": shader.entry},
        )

    def bind(self, bindings: tuple[Binding, ...], arguments: wgpu.GPUBuffer) -> wgpu.GPUBindGroup:
        resources = [*map(_bound_resource, bindings), arguments]
        return self._device.create_bind_group(
            layout=self._layout,
            entries=[{"binding": i, "resource": each} for i, each in enumerate(resources)],
        )


def _create_layout(device: wgpu.GPUDevice, kinds: list[dict[str, Any]]) -> wgpu.GPUBindGroupLayout:
    return device.create_bind_group_layout(
        entries=[
            {"binding": i, "visibility": wgpu.ShaderStage.COMPUTE, **kind}
            for i, kind in enumerate(kinds)
        ]
    )


def _compile_trusted(device: wgpu.GPUDevice, text: str) -> wgpu.GPUShaderModule:
    """Compile without wgpu's index clamps and loop counters: our kernels need neither.

    This is a public function of wgpu-native that the Python package does not wrap.
    """
    code = text.encode()
    characters = ffi.from_buffer(code)
    source = ffi.new("WGPUShaderSourceWGSL *")
    source.chain.sType = lib.WGPUSType_ShaderSourceWGSL
    source.code = (characters, len(code))
    descriptor = ffi.new("WGPUShaderModuleDescriptor *")
    descriptor.nextInChain = ffi.addressof(source, "chain")
    no_checks = 0
    module = libf.wgpuDeviceCreateShaderModuleTrusted(device._internal, descriptor, no_checks)
    return GPUShaderModule("", module, device)


def _binding_kind(slot: Slot) -> dict[str, Any]:
    if slot.component is None or slot.storage not in VIEW_DIMENSIONS:
        return {"buffer": {"type": "storage" if slot.writable else "read-only-storage"}}
    view = {"view_dimension": VIEW_DIMENSIONS[slot.storage]}
    if slot.writable:
        return {"storage_texture": {"format": slot.form.format_name(slot.component), **view}}
    kind = "float" if slot.form.is_normalized else slot.component.kind
    return {"texture": {"sample_type": SAMPLE_TYPES[kind], **view}}


def _bound_resource(binding: Binding) -> Any:
    resource, offset, size = binding
    if isinstance(resource, Texture):
        return resource.view
    return {"buffer": resource, "offset": offset, "size": size or resource.size - offset}
