/* Charged atoms move in a periodic box. Each has a list of its neighbours, which is rebuilt from time to time. */
enum { MOST_NEIGHBOURS = 160 };

struct atom {
    float x, y, z, charge;
};

struct system {
    int count;
    float box, cutoff;
    struct atom *atoms;
    float (*velocity)[3], (*force)[3];
    int *neighbour_count, *neighbours;
};

void list_neighbours(struct system *s, float skin);
double compute_forces(struct system *s);
void move(struct system *s, float dt);
