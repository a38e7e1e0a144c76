# A car follows its lane round a bend, towards a queue at a crossroads. The roadside and the
# traffic are generated: change `seed` for another street.
duration: 3.0

objects:
  - name: street
    road:
      length: 140
      curvature: 0.003
      roadside: suburban
      junctions: [{s: 75, traffic_lights: true}]
      traffic: {density: 20, speed: 10, queues: 0.5}
      seed: 2
  - {name: ego, asset: car, lane: {road: street, lane: -1, s: 10}, speed: 6}

radars:
  - {name: front, sensor: awr2944, parent: ego, position: [2.25, 0, 0.6]}
