// The configuration of `size` made-up services: inheritance, formatting, sorting and folding.
function(seed, size)
  local random(n, limit) = ((n + seed) * 7919 + (n * n + seed) % 1013 * 31) % limit;
  local regions = ['north', 'south', 'east', 'west', 'centre'];
  local Service = {
    name: error 'a service needs a name',
    replicas: 1,
    ports: [],
    labels: { app: $.name, tier: if $.replicas > 4 then 'front' else 'back' },
    memory:: 128 * $.replicas,
    limits: { memory: '%dMi' % $.memory, cpu: $.replicas / 4 },
  };
  local Monitored = { ports+: [9100], labels+: { monitored: true }, memory:: super.memory + 32 };
  local service(n) =
    Service {
      name: 'service-' + n,
      region: regions[random(n, std.length(regions))],
      replicas: 1 + random(3 * n, 8),
      ports: std.set([8000 + random(n + k, 50) for k in std.range(0, random(n, 6))]),
      environment: { ['KEY_' + k]: std.toString(random(n * k, 1000)) for k in std.range(1, 4) },
    } + (if random(n, 3) == 0 then Monitored else {});
  local services = [service(n) for n in std.range(1, size)];
  {
    services: { [each.name]: each for each in services },
    regions: {
      [region]: {
        local own = std.filter(function(each) each.region == region, services),
        hosts: std.join(',', std.sort([std.asciiUpper(each.name) for each in own])),
        replicas: std.foldl(function(sum, each) sum + each.replicas, own, 0),
      }
      for region in regions
    },
  }
