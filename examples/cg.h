/* What the conjugate-gradient solver hands to its kernels. */
#ifndef CG_H
#define CG_H

enum {
    CG_THREADS = 256, /* a block; a power of two */
    CG_DEPTH = 4,     /* planes that a thread goes through */
    /*
     * Iterations between two looks at the residual. Iteration k + CG_ROUND uses the memory of
     * iteration k, so one graph serves every round. An even number, over 2.
     */
    CG_ROUND = 10
};

/*
 * A rank's planes of the n × n × n grid. All pointers are to device memory. Each vector has a ghost
 * plane before its first point and one after its last.
 */
typedef struct slab {
    int n;
    int planes;
    double *x;    /* the solution so far */
    double *r;    /* its residual */
    double *p[2]; /* the direction, in even and in odd iterations */
    double *rr;   /* r · r at the start of each iteration of a round */
    double *pap;  /* p · A p in each */
} slab_t;

#endif
