// The host fills an array of these, and its compiler may lay them out differently.
typedef enum { RESTING, FALLING } State;

typedef struct {
    float height;
    float speed;
    State state;
} Particle;

__kernel void fall(__global Particle *particles, float seconds)
{
    __global Particle *p = &particles[get_global_id(0)];
    if (p->state == FALLING) {
        p->speed += 9.81 * seconds;
        p->height -= p->speed * seconds;
    }
}
