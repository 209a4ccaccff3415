/*
 * Open MPI's datatypes and ops, in the engine's terms.
 */
#include "mca/coll_gpu.h"

#include <opal/datatype/opal_convertor.h>
#include <opal/util/arch.h>

#include "coll_gpu/plan/encode.h"

static int layout_key = MPI_KEYVAL_INVALID;

static coll_gpu_element_t integer_of(size_t size, coll_gpu_element_t narrowest)
{
    for (unsigned log = 0; log < 4; log++) {
        if (size == 1U << log) {
            return narrowest + log;
        }
    }
    return COLL_GPU_UNSUPPORTED_ELEMENT;
}

/* Fortran's default kinds may have either width. */
static coll_gpu_element_t narrow_or_wide(size_t size, coll_gpu_element_t narrow,
                                         coll_gpu_element_t wide)
{
    return size == coll_gpu_element_bytes(narrow) ? narrow : wide;
}

static coll_gpu_element_t element_by_class(MPI_Datatype type, size_t size)
{
    /* Open MPI's own table takes MPI_Offset for unsigned. */
    if (type == MPI_OFFSET) {
        return integer_of(size, COLL_GPU_INT8);
    }
    int op_class = ompi_op_ddt_map[type->id];

    if (MCA_COLL_GPU_IS_HALF(op_class)) {
        return COLL_GPU_HALF;
    }
    if (MCA_COLL_GPU_IS_HALF_COMPLEX(op_class)) {
        return COLL_GPU_HALF_COMPLEX;
    }
    switch (op_class) {
    case OMPI_OP_BASE_TYPE_INT8_T:
    case OMPI_OP_BASE_TYPE_INT16_T:
    case OMPI_OP_BASE_TYPE_INT32_T:
    case OMPI_OP_BASE_TYPE_INT64_T:
    case OMPI_OP_BASE_TYPE_LONG:
    case OMPI_OP_BASE_TYPE_INTEGER:
    case OMPI_OP_BASE_TYPE_INTEGER1:
    case OMPI_OP_BASE_TYPE_INTEGER2:
    case OMPI_OP_BASE_TYPE_INTEGER4:
    case OMPI_OP_BASE_TYPE_INTEGER8:
    case OMPI_OP_BASE_TYPE_LOGICAL:
        return integer_of(size, COLL_GPU_INT8);
    case OMPI_OP_BASE_TYPE_UINT8_T:
    case OMPI_OP_BASE_TYPE_UINT16_T:
    case OMPI_OP_BASE_TYPE_UINT32_T:
    case OMPI_OP_BASE_TYPE_UINT64_T:
    case OMPI_OP_BASE_TYPE_UNSIGNED_LONG:
    case OMPI_OP_BASE_TYPE_BOOL:
    case OMPI_OP_BASE_TYPE_BYTE:
        return integer_of(size, COLL_GPU_UINT8);
    case OMPI_OP_BASE_TYPE_FLOAT:
    case OMPI_OP_BASE_TYPE_DOUBLE:
    case OMPI_OP_BASE_TYPE_REAL:
    case OMPI_OP_BASE_TYPE_REAL4:
    case OMPI_OP_BASE_TYPE_REAL8:
    case OMPI_OP_BASE_TYPE_DOUBLE_PRECISION:
        return narrow_or_wide(size, COLL_GPU_FLOAT, COLL_GPU_DOUBLE);
    case OMPI_OP_BASE_TYPE_C_FLOAT_COMPLEX:
        return COLL_GPU_FLOAT_COMPLEX;
    case OMPI_OP_BASE_TYPE_C_DOUBLE_COMPLEX:
        return COLL_GPU_DOUBLE_COMPLEX;
    case OMPI_OP_BASE_TYPE_SHORT_INT:
        return COLL_GPU_SHORT_INT;
    case OMPI_OP_BASE_TYPE_2INT:
    case OMPI_OP_BASE_TYPE_2INTEGER:
        return COLL_GPU_INT_INT;
    case OMPI_OP_BASE_TYPE_LONG_INT:
        return COLL_GPU_LONG_INT;
    case OMPI_OP_BASE_TYPE_FLOAT_INT:
        return COLL_GPU_FLOAT_INT;
    case OMPI_OP_BASE_TYPE_DOUBLE_INT:
        return COLL_GPU_DOUBLE_INT;
    case OMPI_OP_BASE_TYPE_2REAL:
    case OMPI_OP_BASE_TYPE_2DOUBLE_PRECISION:
        return narrow_or_wide(size, COLL_GPU_FLOAT_FLOAT, COLL_GPU_DOUBLE_DOUBLE);
    default:
        return COLL_GPU_UNSUPPORTED_ELEMENT;
    }
}

static coll_gpu_element_t element_of(MPI_Datatype type)
{
    if (!ompi_datatype_is_predefined(type) || type->id >= OMPI_DATATYPE_MAX_PREDEFINED) {
        return COLL_GPU_UNSUPPORTED_ELEMENT;
    }
    size_t extent = (size_t)(type->super.ub - type->super.lb);
    coll_gpu_element_t element = element_by_class(type, extent);

    return element != COLL_GPU_UNSUPPORTED_ELEMENT && coll_gpu_element_bytes(element) == extent
               ? element
               : COLL_GPU_UNSUPPORTED_ELEMENT;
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
        return (coll_gpu_arithmetic_t){COLL_GPU_UNSUPPORTED_ELEMENT, COLL_GPU_USER_OP};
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
