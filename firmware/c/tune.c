/* Fine-tunes PPO's policy by Adam, and prints the bits of each loss and a checksum of the weights. */
#include "board.h"
#include "trained.h"
#include "tune.h"

#define WEIGHTS (3 * 64 + 64 + 64 * 64 + 64 + 64 + 1)

static float weights[WEIGHTS], mean[WEIGHTS], square[WEIGHTS], steps, loss;
static uint64_t generator[2] = {1, 0};

static void step(void) { tune(weights, mean, square, &steps, generator, &loss); }

int main(void) {
    unsigned long count = 0, checksum = 0;
    trained(weights);
    for (int number = 0; number < 40; number++) {
        count = instructions(step);
        print("bits %08lx\n", bits(loss));
    }
    for (int number = 0; number < WEIGHTS; number++) checksum += bits(weights[number]);
    print("bits %08lx\ninstructions %lu\nRAM %lu\n", checksum, count, ram_used());
    return ram_used() >= 128 * 1024;
}
