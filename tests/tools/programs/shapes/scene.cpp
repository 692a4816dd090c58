#include "scene.h"

static std::unique_ptr<Shape> make_shape(Random &random) {
  Point at = {int32_t(random.below(1000)), int32_t(random.below(1000))};
  int32_t size = 5 + random.below(60);
  uint32_t kind = random.below(100);
  if (kind < 4)
    return std::make_unique<Disc>(at, size);
  if (kind < 7)
    return std::make_unique<Layer>(make_shape(random));
  return std::make_unique<Box>(at, Point{at.x + size, at.y + size / 2});
}

Scene make_scene(Random &random, int size) {
  Scene scene;
  for (int i = 0; i < size; i++)
    scene.push_back(make_shape(random));
  return scene;
}

uint64_t count_overlaps(const Scene &scene, Random &random) {
  const Shape &probe = *scene[random.below(scene.size())];
  uint64_t overlaps = 0;
  for (const auto &shape : scene) {
    Point centre = shape->centre();
    if (probe.contains(centre))
      overlaps += shape->area();
  }
  return overlaps;
}

void shake(Scene &scene, Random &random) {
  Point by = {int32_t(random.below(3)) - 1, int32_t(random.below(3)) - 1};
  for (auto &shape : scene)
    shape->move(by);
}
