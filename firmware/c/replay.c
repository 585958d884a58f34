/* Swings the pendulum up under PPO's policy, from hanging at rest, and prints the bits of each of its states. */
#include "board.h"
#include "policy.h"
#include "swing.h"

#define STEPS 200

static float states[STEPS + 1][2] = {{3.14159265f, 0}};

static void simulate(void) {
    for (int step = 0; step < STEPS; step++) {
        float action, *now = states[step], *next = states[step + 1];
        policy(&now[0], &now[1], &action);
        swing(&now[0], &now[1], &action, &next[0], &next[1]);
    }
}

int main(void) {
    const unsigned long count = instructions(simulate);
    for (int step = 1; step <= STEPS; step++) print("bits %08lx %08lx\n", bits(states[step][0]), bits(states[step][1]));
    print("instructions %lu\n", count / STEPS);
    return !(policy_check() && swing_check());
}
