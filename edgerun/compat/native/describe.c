/* LiteRT's graph as a message, with nothing understood. description.py reads it. */

#include <malloc.h>

#include "glue.h"

bool describe_nodes(Message *message, Context *context) {
    Ints *plan;
    if (context->GetExecutionPlan(context, &plan) != LITERT_OK) return false;
    put_ints(message, plan);
    for (int i = 0; i < plan->size; i++) {
        Node *node;
        Registration *kind;
        if (context->GetNodeAndRegistration(context, plan->data[i], &node, &kind) != LITERT_OK) return false;
        put_number(message, kind->builtin_code);
        put_number(message, kind->version);
        put_text(message, kind->custom_name);
        put_ints(message, node->inputs);
        put_ints(message, node->outputs);
        put_ints(message, node->intermediates);
        /* LiteRT gets an operator's parameters from malloc, and does not say how large they are. */
        put_blob(message, node->builtin_data, malloc_usable_size(node->builtin_data));
        put_blob(message, node->custom_data, node->custom_data_size);
    }
    return !message->is_broken;
}

static void describe_sparsity(Message *message, const Sparsity *sparsity) {
    put_ints(message, sparsity->traversal_order);
    put_ints(message, sparsity->block_map);
    put_number(message, sparsity->level_count);
    for (int i = 0; i < sparsity->level_count; i++) {
        const SparseLevel *level = &sparsity->levels[i];
        bool is_compressed = level->format;
        put_number(message, is_compressed ? 0 : level->dense_size);
        put_ints(message, is_compressed ? level->segments : NULL);
        put_ints(message, is_compressed ? level->indices : NULL);
    }
}

void describe_tensors(Message *message, const Context *context) {
    put_number(message, context->tensors_size);
    for (size_t i = 0; i < context->tensors_size; i++) {
        const Tensor *tensor = &context->tensors[i];
        const Affine *affine = tensor->quantization.type == LITERT_AFFINE ? tensor->quantization.parameters : NULL;
        put_text(message, tensor->name);
        put_number(message, tensor->type);
        put_number(message, tensor->is_variable);
        put_ints(message, tensor->dims);
        put_ints(message, tensor->dims_signature);
        put_number(message, tensor->quantization.type);
        put_ints(message, affine ? affine->scales : NULL);
        put_ints(message, affine ? affine->zero_points : NULL);
        put_number(message, affine ? affine->axis : 0);
        put_blob(message, tensor->allocation_type == LITERT_READ_ONLY ? tensor->data : NULL, tensor->bytes);
        describe_sparsity(message, tensor->sparsity ? tensor->sparsity : &(Sparsity){0});
    }
}
