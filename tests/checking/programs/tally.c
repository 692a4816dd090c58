unsigned tally(unsigned score) {
  unsigned steps = 0;
  for (; score > 1 && steps < 9; steps++)
    score = score % 2 ? 3 * score + 1 : score / 2;
  return steps;
}
