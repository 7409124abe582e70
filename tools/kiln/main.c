#include <kiln/cli.h>

int main(int argc, char** argv) { return kiln_cli_main(argc, argv, NULL, NULL); }
