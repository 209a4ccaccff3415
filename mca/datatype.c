/*
 * Open MPI's datatypes and ops, in the engine's terms.
 */
#include "mca/coll_gpu.h"

#include <opal/datatype/opal_convertor.h>
#include <opal/util/arch.h>

#include "coll_gpu/plan/encode.h"
#include "include/coll_gpu_half.h"

static int layout_key = MPI_KEYVAL_INVALID;

/*
 * The elements that a class of ompi_op_ddt_map may be, each twice as wide as the one before. A
 * type's extent picks among them, as the widths of long and of Fortran's kinds are not fixed.
 */
static const struct {
    coll_gpu_element_t narrowest;
    unsigned widths;
} classes[OMPI_OP_BASE_TYPE_MAX] = {
#if MCA_COLL_GPU_HAS_HALF
    [OMPI_OP_BASE_TYPE_SHORT_FLOAT] = {COLL_GPU_HALF, 1},
    [OMPI_OP_BASE_TYPE_REAL2] = {COLL_GPU_HALF, 1},
    [OMPI_OP_BASE_TYPE_C_SHORT_FLOAT_COMPLEX] = {COLL_GPU_HALF_COMPLEX, 1},
#endif
    [OMPI_OP_BASE_TYPE_INT8_T] = {COLL_GPU_INT8, 4},
    [OMPI_OP_BASE_TYPE_INT16_T] = {COLL_GPU_INT8, 4},
    [OMPI_OP_BASE_TYPE_INT32_T] = {COLL_GPU_INT8, 4},
    [OMPI_OP_BASE_TYPE_INT64_T] = {COLL_GPU_INT8, 4},
    [OMPI_OP_BASE_TYPE_LONG] = {COLL_GPU_INT8, 4},
    [OMPI_OP_BASE_TYPE_INTEGER] = {COLL_GPU_INT8, 4},
    [OMPI_OP_BASE_TYPE_INTEGER1] = {COLL_GPU_INT8, 4},
    [OMPI_OP_BASE_TYPE_INTEGER2] = {COLL_GPU_INT8, 4},
    [OMPI_OP_BASE_TYPE_INTEGER4] = {COLL_GPU_INT8, 4},
    [OMPI_OP_BASE_TYPE_INTEGER8] = {COLL_GPU_INT8, 4},
    [OMPI_OP_BASE_TYPE_LOGICAL] = {COLL_GPU_INT8, 4},
    [OMPI_OP_BASE_TYPE_UINT8_T] = {COLL_GPU_UINT8, 4},
    [OMPI_OP_BASE_TYPE_UINT16_T] = {COLL_GPU_UINT8, 4},
    [OMPI_OP_BASE_TYPE_UINT32_T] = {COLL_GPU_UINT8, 4},
    [OMPI_OP_BASE_TYPE_UINT64_T] = {COLL_GPU_UINT8, 4},
    [OMPI_OP_BASE_TYPE_UNSIGNED_LONG] = {COLL_GPU_UINT8, 4},
    [OMPI_OP_BASE_TYPE_BOOL] = {COLL_GPU_UINT8, 4},
    [OMPI_OP_BASE_TYPE_BYTE] = {COLL_GPU_UINT8, 4},
    [OMPI_OP_BASE_TYPE_FLOAT] = {COLL_GPU_FLOAT, 2},
    [OMPI_OP_BASE_TYPE_DOUBLE] = {COLL_GPU_FLOAT, 2},
    [OMPI_OP_BASE_TYPE_REAL] = {COLL_GPU_FLOAT, 2},
    [OMPI_OP_BASE_TYPE_REAL4] = {COLL_GPU_FLOAT, 2},
    [OMPI_OP_BASE_TYPE_REAL8] = {COLL_GPU_FLOAT, 2},
    [OMPI_OP_BASE_TYPE_DOUBLE_PRECISION] = {COLL_GPU_FLOAT, 2},
    [OMPI_OP_BASE_TYPE_C_FLOAT_COMPLEX] = {COLL_GPU_FLOAT_COMPLEX, 1},
    [OMPI_OP_BASE_TYPE_C_DOUBLE_COMPLEX] = {COLL_GPU_DOUBLE_COMPLEX, 1},
    [OMPI_OP_BASE_TYPE_SHORT_INT] = {COLL_GPU_SHORT_INT, 1},
    [OMPI_OP_BASE_TYPE_2INT] = {COLL_GPU_INT_INT, 1},
    [OMPI_OP_BASE_TYPE_2INTEGER] = {COLL_GPU_INT_INT, 1},
    [OMPI_OP_BASE_TYPE_LONG_INT] = {COLL_GPU_LONG_INT, 1},
    [OMPI_OP_BASE_TYPE_FLOAT_INT] = {COLL_GPU_FLOAT_INT, 1},
    [OMPI_OP_BASE_TYPE_DOUBLE_INT] = {COLL_GPU_DOUBLE_INT, 1},
    [OMPI_OP_BASE_TYPE_2REAL] = {COLL_GPU_FLOAT_FLOAT, 2},
    [OMPI_OP_BASE_TYPE_2DOUBLE_PRECISION] = {COLL_GPU_FLOAT_FLOAT, 2},
};

static coll_gpu_element_t element_of(MPI_Datatype type)
{
    if (!ompi_datatype_is_predefined(type) || type->id >= OMPI_DATATYPE_MAX_PREDEFINED) {
        return COLL_GPU_UNSUPPORTED_ELEMENT;
    }
    /* Open MPI's own table takes MPI_Offset for unsigned, and has -1 for a type of no class. */
    int op_class = type == MPI_OFFSET ? OMPI_OP_BASE_TYPE_INT64_T : ompi_op_ddt_map[type->id];
    if (op_class < 0 || op_class >= OMPI_OP_BASE_TYPE_MAX) {
        return COLL_GPU_UNSUPPORTED_ELEMENT;
    }
    ptrdiff_t bytes = coll_gpu_element_bytes(classes[op_class].narrowest);
    for (unsigned i = 0; i < classes[op_class].widths; i++) {
        if (bytes << i == type->super.ub - type->super.lb) {
            return classes[op_class].narrowest + i;
        }
    }
    return COLL_GPU_UNSUPPORTED_ELEMENT;
}

/* The types of coll_gpu_half.h name their ops: see there. Any other pair is a plain user op. */
static coll_gpu_arithmetic_t user_arithmetic(MPI_Datatype type, MPI_Op op)
{
    coll_gpu_element_t element = COLL_GPU_BFLOAT16;
    const char *ops = coll_gpu_half_after(type->name, COLL_GPU_BFLOAT16_NAME);

    if (ops == NULL) {
        element = COLL_GPU_FLOAT16;
        ops = coll_gpu_half_after(type->name, COLL_GPU_FLOAT16_NAME);
    }
    for (coll_gpu_op_t named = COLL_GPU_SUM; ops != NULL && named <= COLL_GPU_MAX; named++) {
        char *end = NULL;
        uintptr_t word = strtoull(ops, &end, 16);

        if (word != 0 &&
            (word == (uintptr_t)op->o_func.c_fn || word == (uintptr_t)op->o_f_to_c_index)) {
            return (coll_gpu_arithmetic_t){element, named};
        }
        ops = end;
    }
    return (coll_gpu_arithmetic_t){COLL_GPU_UNSUPPORTED_ELEMENT, COLL_GPU_USER_OP};
}

coll_gpu_arithmetic_t mca_coll_gpu_arithmetic(MPI_Datatype type, MPI_Op op)
{
    static const coll_gpu_op_t ops[OMPI_OP_NUM_OF_TYPES] = {
        [OMPI_OP_MAX] = COLL_GPU_MAX,       [OMPI_OP_MIN] = COLL_GPU_MIN,
        [OMPI_OP_SUM] = COLL_GPU_SUM,       [OMPI_OP_PROD] = COLL_GPU_PROD,
        [OMPI_OP_LAND] = COLL_GPU_LAND,     [OMPI_OP_BAND] = COLL_GPU_BAND,
        [OMPI_OP_LOR] = COLL_GPU_LOR,       [OMPI_OP_BOR] = COLL_GPU_BOR,
        [OMPI_OP_LXOR] = COLL_GPU_LXOR,     [OMPI_OP_BXOR] = COLL_GPU_BXOR,
        [OMPI_OP_MAXLOC] = COLL_GPU_MAXLOC, [OMPI_OP_MINLOC] = COLL_GPU_MINLOC};

    if (!ompi_op_is_intrinsic(op) || ops[op->op_type] == COLL_GPU_COPY) {
        return user_arithmetic(type, op);
    }
    return (coll_gpu_arithmetic_t){element_of(type), ops[op->op_type]};
}

void mca_coll_gpu_type_info(MPI_Datatype type, coll_gpu_type_info_t *info)
{
    ptrdiff_t lb = 0;

    ompi_datatype_type_size(type, &info->size);
    ompi_datatype_get_extent(type, &lb, &info->extent);
    ompi_datatype_get_true_extent(type, &info->true_lb, &info->true_extent);
    info->dense =
        ompi_datatype_is_contiguous_memory_layout(type, 2) && info->extent == (ptrdiff_t)info->size;
}

/* The pieces' addresses are those of an element at address 0, and so their displacements. */
static void walk_pieces(void *type, coll_gpu_piece_fn *visit, void *visitor)
{
    opal_convertor_t convertor;
    bool going = true;

    OBJ_CONSTRUCT(&convertor, opal_convertor_t);
    opal_convertor_copy_and_prepare_for_send(ompi_mpi_local_convertor, type, 1, NULL, 0,
                                             &convertor);
    while (going) {
        struct iovec pieces[64];
        uint32_t count = COLL_GPU_LENGTH(pieces);
        size_t bytes = 0;
        bool last = opal_convertor_raw(&convertor, pieces, &count, &bytes) != 0;

        for (uint32_t i = 0; going && i < count; i++) {
            going = pieces[i].iov_len == 0 ||
                    visit(visitor, (intptr_t)pieces[i].iov_base, pieces[i].iov_len);
        }
        going &= !last;
    }
    OBJ_DESTRUCT(&convertor);
}

static int forget_layout(MPI_Datatype type, int keyval, void *layout, void *state)
{
    (void)type;
    (void)keyval;
    (void)state;
    coll_gpu_layout_retire(layout);
    return MPI_SUCCESS;
}

/* The layout is an attribute of the datatype, which Open MPI deletes with its last reference. */
const coll_gpu_layout_t *mca_coll_gpu_type_layout(MPI_Datatype type)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    coll_gpu_layout_t *layout = NULL;
    int found = 0;

    pthread_mutex_lock(&lock);
    if (layout_key == MPI_KEYVAL_INVALID) {
        PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, forget_layout, &layout_key, NULL);
    }
    PMPI_Type_get_attr(type, layout_key, &layout, &found);
    if (!found) {
        layout = coll_gpu_layout_create(walk_pieces, type);
        if (layout != NULL) {
            PMPI_Type_set_attr(type, layout_key, layout);
        }
    }
    pthread_mutex_unlock(&lock);
    return layout;
}

/* Open MPI frees its keys when the last session ends, and may give the number to another. */
void mca_coll_gpu_types_stop(void)
{
    layout_key = MPI_KEYVAL_INVALID;
}

MPI_Datatype mca_coll_gpu_type_compact(size_t size, ptrdiff_t displacement)
{
    MPI_Datatype type = ompi_datatype_create(1);

    if (type != NULL) {
        ompi_datatype_add(type, MPI_BYTE, size, displacement, 1);
        ompi_datatype_commit(&type);
    }
    return type;
}

void mca_coll_gpu_type_free(MPI_Datatype type)
{
    ompi_datatype_destroy(&type);
}
