"""Compute pipelines, and the descriptor sets that give them their resources."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import vulkan as vk

from axisfold.dialects.shader import ADDRESS_BYTES, Shader, Slot
from axisfold.runtimes.base import Binding
from axisfold.runtimes.cache_folder import CachedCode
from axisfold.runtimes.spirv import compile_spirv
from axisfold.runtimes.vulkan.binding import (
    NULL,
    CData,
    array,
    call,
    create,
    fetch,
    ffi,
    lib,
    struct,
)
from axisfold.runtimes.vulkan.hardware import Hardware
from axisfold.runtimes.vulkan.resources import IMAGE_LAYOUT, Texture
from axisfold.tensors.storage import Storage

SETS_PER_POOL = 128
STAGE = vk.VK_SHADER_STAGE_COMPUTE_BIT
#: Without the second flag, Intel's compiler must use its widest subgroups, and spills.
FULL_SUBGROUPS = (
    lib.VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT
    | lib.VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT
)
#: A driver that caches nothing gives back only this much.
CACHE_HEADER_BYTES = 32


class DescriptorSets:
    """The sets of one layout. They are reused and never freed, so no pool fragments."""

    def __init__(self, device: CData, types: tuple[int, ...], sampler: CData) -> None:
        self._device = device
        self._types = types
        self._sampler = sampler
        self._spare: list[CData] = []
        bindings = [
            {"binding": index, "descriptorType": kind, "descriptorCount": 1, "stageFlags": STAGE}
            for index, kind in enumerate(types)
        ]
        self.layout = create(
            "DescriptorSetLayout",
            device,
            bindingCount=len(bindings),
            pBindings=array("VkDescriptorSetLayoutBinding", bindings),
        )

    def take(self, bindings: Sequence[Binding]) -> CData:
        """A set that describes `bindings`."""
        if not self._spare:
            self._add_pool()
        descriptors = self._spare.pop()
        for index, (kind, binding) in enumerate(zip(self._types, bindings, strict=True)):
            write = struct(
                "VkWriteDescriptorSet",
                dstSet=descriptors,
                dstBinding=index,
                descriptorCount=1,
                descriptorType=kind,
                **self._describe(binding),
            )
            lib.vkUpdateDescriptorSets(self._device, 1, write, 0, NULL)
        return descriptors

    def give_back(self, descriptors: CData) -> None:
        self._spare.append(descriptors)

    def _describe(self, binding: Binding) -> dict[str, CData]:
        resource, offset, size = binding
        if isinstance(resource, Texture):
            image = (self._sampler, resource.view, IMAGE_LAYOUT)
            return {"pImageInfo": ffi.new("VkDescriptorImageInfo *", image)}
        span = (resource.handle, offset, size or resource.nbytes - offset)
        return {"pBufferInfo": ffi.new("VkDescriptorBufferInfo *", span)}

    def _add_pool(self) -> None:
        sizes = [(kind, count * SETS_PER_POOL) for kind, count in Counter(self._types).items()]
        pool = create(
            "DescriptorPool",
            self._device,
            maxSets=SETS_PER_POOL,
            poolSizeCount=len(sizes),
            pPoolSizes=array("VkDescriptorPoolSize", sizes),
        )
        request = struct(
            "VkDescriptorSetAllocateInfo",
            descriptorPool=pool,
            descriptorSetCount=SETS_PER_POOL,
            pSetLayouts=array("VkDescriptorSetLayout", [self.layout] * SETS_PER_POOL),
        )
        sets = ffi.new("VkDescriptorSet[]", SETS_PER_POOL)
        call("vkAllocateDescriptorSets", self._device, request, sets)
        self._spare.extend(sets)


@dataclass(frozen=True, eq=False)
class Program:
    pipeline: CData
    layout: CData
    descriptor_sets: DescriptorSets
    push_constants: bool
    takes_addresses: bool


class Pipelines:
    def __init__(self, device: CData, hardware: Hardware) -> None:
        self._device = device
        self._hardware = hardware
        self._sampler = create("Sampler", device)  # all zeros: nearest, with no mipmaps
        self._descriptor_sets: dict[tuple[int, ...], DescriptorSets] = {}

    def compile(self, shader: Shader) -> Program:
        spirv = compile_spirv(shader.text)
        descriptor_sets = self._descriptor_sets_for(shader)
        pushed_bytes = shader.argument_bytes + ADDRESS_BYTES * shader.addresses
        layout = create(
            "PipelineLayout",
            self._device,
            setLayoutCount=1,
            pSetLayouts=array("VkDescriptorSetLayout", [descriptor_sets.layout]),
            pushConstantRangeCount=1 if shader.push_constants else 0,
            pPushConstantRanges=array("VkPushConstantRange", [(STAGE, 0, pushed_bytes)]),
        )
        code = ffi.from_buffer("uint32_t[]", spirv)
        module = create("ShaderModule", self._device, codeSize=len(spirv), pCode=code)
        try:
            stage = struct(
                "VkPipelineShaderStageCreateInfo",
                flags=self._stage_flags(shader),
                stage=STAGE,
                module=module,
                pName=ffi.new("char[]", shader.entry.encode()),
            )
            info = struct("VkComputePipelineCreateInfo", stage=stage[0], layout=layout)
            pipeline = self._create_through_cache(info, spirv + bytes([stage.flags]))
        finally:
            lib.vkDestroyShaderModule(self._device, module, NULL)
        return Program(
            pipeline, layout, descriptor_sets, shader.push_constants, shader.addresses > 0
        )

    def _create_through_cache(self, info: CData, key: bytes) -> CData:
        """Each pipeline has a file of its own, so that processes never have to merge caches."""
        device, hardware = self._device, self._hardware
        driver = hardware.pipeline_cache_id + hardware.driver.encode()
        entry = CachedCode("vulkan-pipelines-v1", driver + key)
        stored = entry.load() or b""
        data = ffi.from_buffer(stored) if stored else NULL
        cache = create("PipelineCache", device, initialDataSize=len(stored), pInitialData=data)
        try:
            pipeline = fetch("vkCreateComputePipelines", "VkPipeline", device, cache, 1, info, NULL)
            if not stored and len(compiled := _contents(device, cache)) > CACHE_HEADER_BYTES:
                entry.save(compiled)
        finally:
            lib.vkDestroyPipelineCache(device, cache, NULL)
        return pipeline

    def _stage_flags(self, shader: Shader) -> int:
        size = self._hardware.full_subgroup_size
        can_be_full = size is not None and shader.workgroup_size % size == 0
        return FULL_SUBGROUPS if can_be_full and "subgroups" in shader.features else 0

    def _descriptor_sets_for(self, shader: Shader) -> DescriptorSets:
        types = tuple(_descriptor_type(slot) for slot in shader.slots)
        if not shader.push_constants:
            types += (vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,)
        if types not in self._descriptor_sets:
            self._descriptor_sets[types] = DescriptorSets(self._device, types, self._sampler)
        return self._descriptor_sets[types]


def _contents(device: CData, cache: CData) -> bytes:
    size = ffi.new("size_t *")
    call("vkGetPipelineCacheData", device, cache, size, NULL)
    data = ffi.new("char[]", size[0])
    call("vkGetPipelineCacheData", device, cache, size, data)
    return bytes(ffi.buffer(data, size[0]))


def _descriptor_type(slot: Slot) -> int:
    if slot.storage is Storage.BUFFER:
        return int(vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER)
    if slot.writable:
        return int(vk.VK_DESCRIPTOR_TYPE_STORAGE_IMAGE)
    return int(vk.VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER)
