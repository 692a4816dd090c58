#include "scene.h"

struct LargerThan : Filter {
  int64_t limit;
  explicit LargerThan(int64_t limit) : limit(limit) {}
  bool accepts(const Shape &shape) const override {
    return shape.area() > limit;
  }
};

struct Misses : Filter {
  Point point;
  explicit Misses(Point point) : point(point) {}
  bool accepts(const Shape &shape) const override {
    return !shape.contains(point);
  }
};

struct Both : Filter {
  std::unique_ptr<Filter> first, second;
  Both(std::unique_ptr<Filter> first, std::unique_ptr<Filter> second)
      : first(std::move(first)), second(std::move(second)) {}
  bool accepts(const Shape &shape) const override {
    if (!first->accepts(shape))
      return false;
    return second->accepts(shape);
  }
};

struct Area : Measure {
  int64_t of(const Shape &shape) const override {
    return shape.area();
  }
};

struct Distance : Measure {
  int64_t of(const Shape &shape) const override {
    Point centre = shape.centre();
    return centre.x + centre.y;
  }
};

struct Sum : Summary {
  uint64_t sum = 0;
  void add(int64_t value) override { sum += value; }
  uint64_t result() const override { return sum; }
};

struct Histogram : Summary {
  uint32_t buckets[16] = {};
  void add(int64_t value) override { buckets[value & 15]++; }
  uint64_t result() const override {
    uint64_t hash = 0;
    for (uint32_t count : buckets)
      hash = hash * 31 + count;
    return hash;
  }
};

std::unique_ptr<Filter> make_filter(Random &random) {
  auto size = std::make_unique<LargerThan>(random.below(20));
  if (random.below(10) == 0)
    return size;
  Point point = {int32_t(random.below(1000)), int32_t(random.below(1000))};
  return std::make_unique<Both>(std::move(size), std::make_unique<Misses>(point));
}

std::unique_ptr<Measure> make_measure(Random &random) {
  if (random.below(10) == 0)
    return std::make_unique<Area>();
  return std::make_unique<Distance>();
}

std::unique_ptr<Summary> make_summary(Random &random) {
  if (random.below(10) == 0)
    return std::make_unique<Histogram>();
  return std::make_unique<Sum>();
}

uint64_t run_query(const Scene &scene, Random &random) {
  auto filter = make_filter(random);
  auto measure = make_measure(random);
  auto summary = make_summary(random);
  for (const auto &shape : scene) {
    if (!filter->accepts(*shape))
      continue;
    int64_t value = measure->of(*shape);
    summary->add(value);
  }
  return summary->result();
}
