unsigned score(unsigned seed);

int main(void) { return score(1) != 30784; }
