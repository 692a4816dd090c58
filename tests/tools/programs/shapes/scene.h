// A query engine over a drawing, in which nearly every operation is a virtual call.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

struct Random {
  uint64_t state;
  uint32_t below(uint32_t limit) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % limit;
  }
};

struct Point {
  int32_t x, y;
};

struct Shape {
  virtual ~Shape() = default;
  virtual int64_t area() const = 0;
  virtual bool contains(Point point) const = 0;
  virtual Point centre() const = 0;
  virtual void move(Point by) = 0;
};

struct Filter {
  virtual ~Filter() = default;
  virtual bool accepts(const Shape &shape) const = 0;
};

struct Measure {
  virtual ~Measure() = default;
  virtual int64_t of(const Shape &shape) const = 0;
};

struct Summary {
  virtual ~Summary() = default;
  virtual void add(int64_t value) = 0;
  virtual uint64_t result() const = 0;
};

using Scene = std::vector<std::unique_ptr<Shape>>;

struct Box : Shape {
  Point low, high;
  Box(Point low, Point high) : low(low), high(high) {}
  int64_t area() const override { return int64_t(high.x - low.x) * (high.y - low.y); }
  bool contains(Point p) const override {
    return p.x >= low.x && p.x < high.x && p.y >= low.y && p.y < high.y;
  }
  Point centre() const override { return {(low.x + high.x) / 2, (low.y + high.y) / 2}; }
  void move(Point by) override {
    low = {low.x + by.x, low.y + by.y};
    high = {high.x + by.x, high.y + by.y};
  }
};

struct Disc : Shape {
  Point middle;
  int32_t radius;
  Disc(Point middle, int32_t radius) : middle(middle), radius(radius) {}
  int64_t area() const override { return int64_t(radius) * radius * 355 / 113; }
  bool contains(Point p) const override {
    int64_t x = p.x - middle.x, y = p.y - middle.y;
    return x * x + y * y <= int64_t(radius) * radius;
  }
  Point centre() const override { return middle; }
  void move(Point by) override { middle = {middle.x + by.x, middle.y + by.y}; }
};

// Forwards to another shape, mostly by tail calls.
struct Layer : Shape {
  std::unique_ptr<Shape> inner;
  explicit Layer(std::unique_ptr<Shape> inner) : inner(std::move(inner)) {}
  int64_t area() const override { return inner->area(); }
  bool contains(Point p) const override { return inner->contains(p); }
  Point centre() const override { return inner->centre(); }
  void move(Point by) override { inner->move(by); }
};

Scene make_scene(Random &random, int size);
uint64_t run_query(const Scene &scene, Random &random);
uint64_t count_overlaps(const Scene &scene, Random &random);
void shake(Scene &scene, Random &random);
