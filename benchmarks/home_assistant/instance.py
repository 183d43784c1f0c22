"""A real Home Assistant, run by its own Python. Each line in calls a method; each line out is its result.

Only the devices are missing: their services note each call, and do nothing.
"""

import asyncio
import json
import logging
import sys
import time
from collections.abc import AsyncIterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.auth.models import TOKEN_TYPE_LONG_LIVED_ACCESS_TOKEN
from homeassistant.components import assist_pipeline, conversation, stt
from homeassistant.components.homeassistant.exposed_entities import async_expose_entity
from homeassistant.components.intent import async_register_timer_handler
from homeassistant.helpers import area_registry, device_registry, entity_registry, floor_registry, intent
from homeassistant.setup import async_setup_component

Json = dict[str, Any]

CHUNK, BYTES_A_SECOND = 1024, 32000
COMPONENTS = "homeassistant http websocket_api config conversation assist_pipeline wyoming automation"
SOUND = ("wav", "pcm", 16, 16000, 1)


class Instance:
    async def boot(self, folder: str, plan: Json) -> Json:
        """Gives the tokens of an administrator and of a guest. A folder that was used before keeps them."""
        self.hass = hass = core.HomeAssistant(folder)
        loader.async_setup(hass)
        hass.config.skip_pip = True
        hass.config_entries = config_entries.ConfigEntries(hass, {})
        await bootstrap.async_load_base_functionality(hass)
        hass.auth = await auth.auth_manager_from_config(hass, [], [])
        self.folder, self.calls, self.intents = Path(folder), [], []
        domains = sorted({entity["domain"] for entity in plan["entities"]})
        for component in (*COMPONENTS.split(), *domains):
            assert await async_setup_component(hass, component, {}), component
        for domain in domains:
            for service in {*hass.services.async_services_for_domain(domain), "turn_on", "turn_off"}:
                hass.services.async_register(domain, service, self._note_call)
        hass.services.async_register("trigger", "fired", self._note_call)
        self._handle, intent.async_handle = intent.async_handle, self._note_intent
        self._furnish(plan)
        await self.set_triggers(plan["triggers"])
        await hass.async_start()
        await hass.async_block_till_done()
        return {group: await self._token(f"system-{group}") for group in ("admin", "users")}

    def _furnish(self, plan: Json) -> None:
        hass, self.ids = self.hass, {}
        areas, floors = area_registry.async_get(hass), floor_registry.async_get(hass)
        for name, rooms in plan["floors"].items():
            floor = floors.async_get_floor_by_name(name) or floors.async_create(name)
            for room in rooms:
                aliases = set(plan["area_aliases"].get(room, []))
                areas.async_update(
                    areas.async_get_or_create(room).id, floor_id=floor.floor_id, aliases=aliases
                )
        registry = entity_registry.async_get(hass)
        for number, entity in enumerate(plan["entities"]):
            name, area = entity["name"], entity["area"] and areas.async_get_area_by_name(entity["area"])
            entry = registry.async_get_or_create(
                entity["domain"], "made_up", str(number), suggested_object_id=name, original_name=name
            )
            aliases = [entity_registry.COMPUTED_NAME, *entity["aliases"]]
            registry.async_update_entity(entry.entity_id, area_id=area and area.id, aliases=aliases)
            attributes = {"friendly_name": name, **entity["attributes"]}
            hass.states.async_set(
                entry.entity_id, "playing" if entry.domain == "media_player" else "on", attributes
            )
            async_expose_entity(hass, "conversation", entry.entity_id, entity["exposed"])
            self.ids[name] = entry.entity_id

    async def _token(self, group: str) -> str:
        user = await self.hass.auth.async_create_user(group, group_ids=[group])
        key = await self.hass.auth.async_create_refresh_token(
            user,
            client_name="Lipwise",
            token_type=TOKEN_TYPE_LONG_LIVED_ACCESS_TOKEN,
            access_token_expiration=timedelta(days=1),
        )
        return self.hass.auth.async_create_access_token(key)

    @core.callback
    def _note_call(self, call: core.ServiceCall) -> None:
        self.calls.append([f"{call.domain}.{call.service}", dict(call.data)])

    async def _note_intent(
        self, hass: Any, platform: str, name: str, slots: Json, *more: Any, **named: Any
    ) -> Any:
        self.intents.append([name, {slot: found["value"] for slot, found in slots.items()}])
        return await self._handle(hass, platform, name, slots, *more, **named)

    async def set_triggers(self, templates: list[str]) -> None:
        slots = "{{ trigger.slots }}"
        automations = [
            {
                "triggers": [{"trigger": "conversation", "command": template}],
                "actions": [{"action": "trigger.fired", "data": {"number": number, "slots": slots}}],
            }
            for number, template in enumerate(templates)
        ]
        (self.folder / "configuration.yaml").write_text(json.dumps({"automation": automations}))
        await self.hass.services.async_call("automation", "reload", blocking=True)

    async def rename(self, name: str, to: str | None) -> None:
        entity_registry.async_get(self.hass).async_update_entity(self.ids[name], name=to)

    async def expose(self, name: str, exposed: bool) -> None:
        async_expose_entity(self.hass, "conversation", self.ids[name], exposed)

    async def set_state(self, entity_id: str, attributes: Json) -> None:
        self.hass.states.async_set(entity_id, "on", attributes)

    async def add_lamp(self, device: str, name: str) -> str:
        """An entity that takes the first part of its name from its device."""
        owner = self.hass.config_entries.async_entries("wyoming")[0]
        made = device_registry.async_get(self.hass).async_get_or_create(
            config_entry_id=owner.entry_id, identifiers={("made_up", device)}, name=device
        )
        entry = entity_registry.async_get(self.hass).async_get_or_create(
            "light", "made_up", device, device_id=made.id, has_entity_name=True, original_name=name
        )
        self.hass.states.async_set(entry.entity_id, "on", {"friendly_name": "Another Name"})
        return entry.entity_id

    async def add_wyoming(self, port: int) -> str:
        """As a user would. Gives a pipeline that uses it. The satellite that speaks is in the kitchen."""
        hass = self.hass
        flow = await hass.config_entries.flow.async_init("wyoming", context={"source": "user"})
        made = await hass.config_entries.flow.async_configure(
            flow["flow_id"], {"host": "127.0.0.1", "port": port}
        )
        await hass.async_block_till_done()
        owner, devices = made["result"].entry_id, device_registry.async_get(hass)
        self.satellite = devices.async_get_or_create(config_entry_id=owner, identifiers={("made_up", "s")}).id
        devices.async_update_device(self.satellite, area_id="kitchen")
        async_register_timer_handler(hass, self.satellite, lambda *_: None)
        entries = entity_registry.async_entries_for_config_entry(entity_registry.async_get(hass), owner)
        engines = {entry.domain: entry.entity_id for entry in entries}
        pipeline = await hass.data[
            assist_pipeline.pipeline.KEY_ASSIST_PIPELINE
        ].pipeline_store.async_create_item(
            dict.fromkeys(("tts_engine", "tts_language", "tts_voice", "wake_word_id"))
            | dict.fromkeys(("language", "conversation_language", "stt_language"), "en")
            | {"name": str(port), "conversation_engine": conversation.HOME_ASSISTANT_AGENT}
            | {"stt_engine": engines["stt"], "wake_word_entity": engines.get("wake_word")}
        )
        return pipeline.id

    async def discovered(self) -> list[Json]:
        """The Wyoming services that Home Assistant has found by itself, and offers to add."""
        assert await async_setup_component(self.hass, "zeroconf", {})
        flows = self.hass.config_entries.flow.async_progress_by_handler("wyoming")
        return [flow["context"] for flow in flows]

    async def type(self, text: str) -> Json:
        self.calls, self.intents = [], []
        await conversation.async_converse(
            self.hass, text, None, core.Context(), "en", device_id=self.satellite
        )
        return await self._outcome()

    async def speak(self, pipeline: str, file: str, paced: bool, stall: float, wake: bool) -> Json:
        """A file of raw sound. The microphone then stalls for that many seconds, and only then ends."""
        self.calls, self.intents = [], []
        sound, began, heard = Path(file).read_bytes(), time.monotonic(), {"text": "", "ended": False}

        async def microphone() -> AsyncIterator[bytes]:
            for first in range(0, len(sound), CHUNK):
                await asyncio.sleep(paced * (began + (first + CHUNK) / BYTES_A_SECOND - time.monotonic()))
                yield sound[first : first + CHUNK]
            await asyncio.sleep(stall)
            heard["ended"] = True

        def note(event: assist_pipeline.PipelineEvent) -> None:
            if event.type == "wake_word-end":
                heard["wake"] = event.data["wake_word_output"].get("wake_word_phrase")
            elif event.type == "stt-end":
                heard.update(text=event.data["stt_output"]["text"], seconds=time.monotonic() - began)
            elif event.type == "error":
                heard["error"] = event.data["code"]

        stages = assist_pipeline.PipelineStage
        await assist_pipeline.async_pipeline_from_audio_stream(
            self.hass,
            context=core.Context(),
            event_callback=note,
            stt_metadata=stt.SpeechMetadata("en", *SOUND),
            stt_stream=microphone(),
            pipeline_id=pipeline,
            device_id=self.satellite,
            start_stage=stages.WAKE_WORD if wake else stages.STT,
            end_stage=stages.INTENT,
        )
        return heard | await self._outcome()

    async def _outcome(self) -> Json:
        await self.hass.async_block_till_done()
        return {"calls": sorted(self.calls, key=str), "intents": self.intents}

    async def stop(self) -> None:
        await self.hass.async_stop()


async def main() -> None:
    instance = Instance()
    while line := await asyncio.to_thread(sys.stdin.readline):
        method, arguments = json.loads(line)
        print(json.dumps(await getattr(instance, method)(*arguments), default=str), flush=True)


logging.basicConfig(level=logging.ERROR)
for name in ("haffmpeg", "homeassistant.components.ffmpeg"):  # Only replies that are spoken need FFmpeg.
    logging.getLogger(name).setLevel(logging.CRITICAL)
asyncio.run(main())
