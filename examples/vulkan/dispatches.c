/* A bundle's shaders as pipelines, and a launch's dispatches as commands. */
#include <string.h>

#include "gpu.h"

static VkDescriptorType descriptor_type(Slot slot) {
    if (slot.kind == BUFFER) return VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    if (slot.is_written) return VK_DESCRIPTOR_TYPE_STORAGE_IMAGE;
    return VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER;
}

static void add_slot(Program *program, uint32_t binding, VkDescriptorType type) {
    program->slots[program->slot_count++] =
        (VkDescriptorSetLayoutBinding){.binding = binding,
                                       .descriptorType = type,
                                       .descriptorCount = 1,
                                       .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT};
}

static Program create_layouts(const Gpu *gpu, const Shader *shader) {
    Program program = {.slots = allocate(shader->slot_count + 1, sizeof *program.slots)};
    for (size_t n = 0; n < shader->slot_count; n++) {
        add_slot(&program, shader->slots[n].number, descriptor_type(shader->slots[n]));
    }
    if (!shader->pushes_arguments) {
        add_slot(&program, shader->argument_binding, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER);
    }

    VkDescriptorSetLayoutCreateInfo set = {.sType =
                                               VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                           .bindingCount = program.slot_count,
                                           .pBindings = program.slots};
    VkPushConstantRange pushed = {.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
                                  .size = shader->argument_bytes};
    VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                         .setLayoutCount = 1,
                                         .pSetLayouts = &program.set_layout,
                                         .pushConstantRangeCount = shader->pushes_arguments,
                                         .pPushConstantRanges = &pushed};
    CHECK(vkCreateDescriptorSetLayout(gpu->device, &set, NULL, &program.set_layout));
    CHECK(vkCreatePipelineLayout(gpu->device, &layout, NULL, &program.layout));
    return program;
}

static Program create_program(const Gpu *gpu, const Shader *shader) {
    Program program = create_layouts(gpu, shader);
    VkShaderModuleCreateInfo module = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                       .codeSize = shader->spirv.size,
                                       .pCode = (const uint32_t *)shader->spirv.data};
    VkComputePipelineCreateInfo pipeline = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .pName = shader->entry},
        .layout = program.layout};
    CHECK(vkCreateShaderModule(gpu->device, &module, NULL, &pipeline.stage.module));
    CHECK(vkCreateComputePipelines(gpu->device, VK_NULL_HANDLE, 1, &pipeline, NULL,
                                   &program.pipeline));
    return program;
}

static VkDescriptorSet create_set(const Gpu *gpu, const Program *program) {
    VkDescriptorPoolSize *sizes = allocate(program->slot_count, sizeof *sizes);
    for (uint32_t n = 0; n < program->slot_count; n++) {
        sizes[n] = (VkDescriptorPoolSize){program->slots[n].descriptorType, 1};
    }
    VkDescriptorPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                       .maxSets = 1,
                                       .poolSizeCount = program->slot_count,
                                       .pPoolSizes = sizes};
    VkDescriptorSetAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                        .descriptorSetCount = 1,
                                        .pSetLayouts = &program->set_layout};
    VkDescriptorSet set;
    CHECK(vkCreateDescriptorPool(gpu->device, &pool, NULL, &info.descriptorPool));
    CHECK(vkAllocateDescriptorSets(gpu->device, &info, &set));
    return set;
}

/* Vulkan reads whichever of the buffer and the image the slot's type calls for. */
static void bind(const Gpu *gpu, VkDescriptorSet set, VkDescriptorSetLayoutBinding slot,
                 const Resource *resource, VkDeviceSize offset, VkDeviceSize size) {
    VkDescriptorBufferInfo buffer = {resource->buffer, offset, size};
    VkDescriptorImageInfo image = {gpu->sampler, resource->view, VK_IMAGE_LAYOUT_GENERAL};
    VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                  .dstSet = set,
                                  .dstBinding = slot.binding,
                                  .descriptorCount = 1,
                                  .descriptorType = slot.descriptorType,
                                  .pBufferInfo = &buffer,
                                  .pImageInfo = &image};
    vkUpdateDescriptorSets(gpu->device, 1, &write, 0, NULL);
}

static void record_dispatch(Gpu *gpu, const Shader *shader, const Dispatch *dispatch,
                            const Resource **resources) {
    Program *program = &gpu->programs[dispatch->shader];
    if (!program->pipeline) *program = create_program(gpu, shader);
    VkDescriptorSet set = create_set(gpu, program);
    for (size_t n = 0; n < shader->slot_count; n++) {
        Window window = dispatch->windows[n];
        bind(gpu, set, program->slots[n], resources[window.resource], window.offset, window.bytes);
    }
    if (shader->pushes_arguments) {
        vkCmdPushConstants(gpu->commands, program->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                           shader->argument_bytes, dispatch->arguments);
    } else {
        const Resource *uniforms = create_host_buffer(gpu, shader->argument_bytes);
        memcpy(uniforms->mapped, dispatch->arguments, shader->argument_bytes);
        bind(gpu, set, program->slots[shader->slot_count], uniforms, 0, shader->argument_bytes);
    }
    vkCmdBindPipeline(gpu->commands, VK_PIPELINE_BIND_POINT_COMPUTE, program->pipeline);
    vkCmdBindDescriptorSets(gpu->commands, VK_PIPELINE_BIND_POINT_COMPUTE, program->layout, 0, 1,
                            &set, 0, NULL);
    vkCmdDispatch(gpu->commands, dispatch->groups[0], dispatch->groups[1], dispatch->groups[2]);
    record_barrier(gpu);
}

Bytes *run(Gpu *gpu, const Bundle *bundle, const Launch *launch, const Bytes *inputs) {
    const Resource **resources = allocate(launch->allocation_count, sizeof *resources);
    begin_commands(gpu);
    for (size_t n = 0; n < launch->allocation_count; n++) {
        const Allocation *each = &launch->allocations[n];
        resources[n] = create_resource(gpu, each);
        if (each->role == INPUT) record_upload(gpu, inputs[n].data, inputs[n].size, resources[n]);
        if (each->role == CONSTANT) record_upload(gpu, each->words, each->bytes, resources[n]);
    }
    for (size_t n = 0; n < launch->dispatch_count; n++) {
        const Dispatch *each = &launch->dispatches[n];
        record_dispatch(gpu, &bundle->shaders[each->shader], each, resources);
    }
    Bytes *results = allocate(bundle->result_count, sizeof *results);
    for (size_t n = 0; n < bundle->result_count; n++) {
        results[n].data = record_download(gpu, resources[bundle->input_count + n]);
        results[n].size = launch->allocations[bundle->input_count + n].tensor_bytes;
    }
    submit_and_wait(gpu);
    return results;
}
