/* Water flows over a square basin after a dam has broken. Two cells along each edge are walls. */
struct basin {
    int side;
    double *depth, *along, *across, *flux;
};

double stable_step(const struct basin *b);
void accelerate(struct basin *b, double dt);
void transport(struct basin *b, const double *velocity, int stride, double dt);
