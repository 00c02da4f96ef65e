# Runs this crate, with readings from Open-Meteo.
- insert:
    - { id: weather, name: ./ }
