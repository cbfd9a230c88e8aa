# What `evolve` changes for the retina in random colours, on top of evolve.car_racing.retina.yaml.
retina_sees: outlines
replay: 0.25
validate_every: 10
