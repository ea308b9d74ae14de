#include "cli/command.h"

int main(int argc, char **argv) { return tr_command(argc - 1, argv + 1); }
