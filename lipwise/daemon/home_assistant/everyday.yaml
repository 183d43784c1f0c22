# Changes to the short English list of `home-assistant-intents`, in its format and with its lists and rules.

# Other talk passes too easily for a very short sentence, and "fan on" is also the end of "is the fan on".
left_out: ["[the] {name} on", "[the] {name} off", "nevermind"]
expansion_rules:
  track: "(song|track)"
  media: "(music|movie|tv show|<track>)"

# Everyday sentences that it lacks. Assist's own templates accept each; those allow far more than anyone says.
added:
  HassTurnOn:
    - requires_context: &switched {domain: [light, switch, fan, media_player, input_boolean]}
      sentences: ["(turn|switch) [the] {name} on"]
    - requires_context: {domain: [climate]}
      sentences: ["(turn|switch) on [the] {name}", "(turn|switch) [the] {name} on"]
    - slots: {domain: light}
      sentences:
        - "(turn|switch) on [the|all the] light[s] in [the] {area}"
        - "(turn|switch) on [the] {area} light[s]"
        - "(turn|switch) [the] {area} light[s] on"
    - slots: {domain: light}
      requires_context: &here {area: {slot: true}}
      sentences: ["(turn|switch) on the light[s]", "(turn|switch) the light[s] on"]
    - slots: {domain: fan}
      sentences: ["turn on the fan in [the] {area}", "turn on [the] {area} fan"]
    - slots: {domain: cover}
      sentences:
        - "open [the] {cover_classes:device_class} in [the] {area}"
        - "open [the] {area} {cover_classes:device_class}"
    - slots: {domain: cover}
      requires_context: *here
      sentences: ["open the {cover_classes:device_class}"]
    - requires_context: {domain: [valve]}
      sentences: ["open [the] {name}"]
    - requires_context: {domain: [scene]}
      sentences: ["(activate|turn on) [the] {name} [scene]"]
    - requires_context: {domain: [script]}
      sentences: ["(run|start|activate) [the] {name} [script]"]
  HassTurnOff:
    - requires_context: *switched
      sentences: ["(turn|switch) [the] {name} off", "(turn|switch) off [the] {name} in [the] {area}"]
    - requires_context: {domain: [climate]}
      sentences: ["(turn|switch) off [the] {name}", "(turn|switch) [the] {name} off"]
    - slots: {domain: light}
      sentences:
        - "(turn|switch) off [the|all the] light[s] in [the] {area}"
        - "(turn|switch) off [the] {area} light[s]"
        - "(turn|switch) [the] {area} light[s] off"
        - "(turn|switch) off all [the] lights"
        - "(turn|switch) all [the] lights off"
    - slots: {domain: light}
      requires_context: *here
      sentences: ["(turn|switch) off the light[s]", "(turn|switch) the light[s] off"]
    - slots: {domain: fan}
      sentences: ["turn off the fan in [the] {area}", "turn off [the] {area} fan"]
    - slots: {domain: cover}
      sentences:
        - "close [the] {cover_classes:device_class} in [the] {area}"
        - "close [the] {area} {cover_classes:device_class}"
    - slots: {domain: cover}
      requires_context: *here
      sentences: ["close the {cover_classes:device_class}"]
    - requires_context: {domain: [valve]}
      sentences: ["close [the] {name}"]
  HassLightSet:
    - requires_context: {domain: [light]}
      sentences:
        - "set [the] {name} to {brightness} percent"
        - "set [the] {name} to {color}"
        - "set [the] {name} color temperature to {color_temperature_names:temperature}"
    - slots: {domain: light}
      sentences:
        - "set [the] {area} lights to {brightness} percent"
        - "set the lights in [the] {area} to {color}"
  HassClimateSetTemperature:
    - requires_context: {domain: [climate]}
      sentences: ["set [the] {name} [temperature] to {temperature}[ degrees]"]
    - sentences:
        - "set [the] {area} temperature to {temperature}[ degrees]"
        - "set the temperature in [the] {area} to {temperature}[ degrees]"
    - requires_context: *here
      sentences: ["set the temperature to {temperature}[ degrees]"]
  HassClimateGetTemperature:
    - sentences: ["what's the temperature in [the] {area}"]
    - requires_context: *here
      sentences: ["what's the temperature"]
  HassGetState:
    - requires_context: {domain: [sensor]}
      sentences: ["what's the {name}"]
    - requires_context: {domain: [binary_sensor]}
      sentences: ["is [the] {name} {bs_open_states:state}"]
  HassMediaPause:
    - requires_context: &player {domain: [media_player]}
      sentences: ["pause [the] {name}"]
  HassMediaUnpause:
    - requires_context: *player
      sentences: ["resume [the] {name}"]
  HassMediaNext:
    - requires_context: *player
      sentences: ["next track on [the] {name}"]
  HassSetVolume:
    - requires_context: *player
      sentences: ["set [the] {name} volume to {volume:volume_level}[ percent]"]
  HassStartTimer:
    - sentences:
        - "start a timer for {timer_minutes:minutes} minute[s]"
        - "(set|start) (a|an) {timer_minutes:minutes} minute timer"
        - "set a timer for {timer_hours:hours} hour[s] [and] {timer_minutes:minutes} minute[s]"
        - "set a timer for {timer_minutes:minutes} minute[s] [and] {timer_seconds:seconds} second[s]"
  HassCancelAllTimers:
    - sentences: ["cancel all [the|my] timers"]
  HassVacuumStart:
    - requires_context: {domain: [vacuum]}
      sentences: ["start [the] {name}"]
  HassVacuumReturnToBase:
    - requires_context: {domain: [vacuum]}
      sentences: ["return [the] {name} to base"]
