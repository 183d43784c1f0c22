"use strict";
// Everything from the daemon goes into the page as text, never as markup.

const $ = (id) => document.getElementById(id);
const style = getComputedStyle(document.body);
const [EARS, LIPS, NOISE] = ["--ears", "--lips", "--noise"].map((name) => style.getPropertyValue(name));
const percent = (share) => `${Math.round(100 * share)}%`;
const post = (path, content) => fetch(path, { method: "POST", body: JSON.stringify(content) });

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

// The camera

function showView({ picture, mouth, corners }) {
  const image = new Image();
  image.onload = () => {
    const canvas = $("picture"), pen = canvas.getContext("2d");
    if (canvas.width !== image.width || canvas.height !== image.height)
      [canvas.width, canvas.height] = [image.width, image.height];
    pen.beginPath();
    pen.drawImage(image, 0, 0);
    for (const [x, y] of corners) pen.lineTo(x * image.width, y * image.height);
    pen.closePath();
    Object.assign(pen, { strokeStyle: LIPS, lineWidth: image.width / 200, lineJoin: "round" });
    pen.stroke();
  };
  image.src = picture;
  if (mouth) $("mouth").src = mouth;
  sight = { any: true, face: Boolean(mouth) };
}

let sight = { any: false, face: false };

function showCamera({ status, live }) {
  const sees = sight.any && (!live || status.camera === "ok");
  document.body.classList.toggle("live", live);
  $("picture").hidden = $("face").hidden = !sees;
  $("no-picture").hidden = sees;
  $("mouth").hidden = !(sees && sight.face);
  setText("no-picture", `${live ? "No camera" : "No pictures"}. Lipwise works by ear.`);
  setText("face", sight.face ? "Following the mouth" : "Looking for a face");
}

// Sound and trust

const BARS = 150, QUIETEST = -70;
const recent = [];
let voiceLevel = null;

const noiseLevel = () => ($("noise").value === $("noise").min ? null : Number($("noise").value));

function noteLevel(level) {
  recent.push([level, noiseLevel()]);
  if (recent.length > BARS) recent.shift();
}

function showLevels() {
  const canvas = $("levels"), pen = canvas.getContext("2d"), step = canvas.width / BARS;
  pen.clearRect(0, 0, canvas.width, canvas.height);
  for (const [which, colour, alpha, width] of [[1, NOISE, 0.45, step], [0, EARS, 1, step * 0.6]]) {
    Object.assign(pen, { fillStyle: colour, globalAlpha: alpha });
    recent.forEach((levels, i) => {
      if (levels[which] === null) return;
      const height = Math.max(3, canvas.height * (1 - levels[which] / QUIETEST) ** 1.5 || 0);
      pen.fillRect((BARS - recent.length + i) * step, (canvas.height - height) / 2, width, height);
    });
  }
}

function noteVoiceLevel() {
  const powers = recent.slice(-30).map(([level]) => 10 ** (level / 10));
  if (powers.length === 30) voiceLevel = 10 * Math.log10(powers.reduce((a, b) => a + b) / powers.length);
  showNoise();
}

function showNoise() {
  const level = noiseLevel(), over = Math.round(level - voiceLevel);
  const compared = over ? `${Math.abs(over)} dB ${over > 0 ? "louder" : "quieter"} than the voice` : "as loud as the voice";
  setText("noise-text", level === null ? "off" : voiceLevel === null ? `${level} dB` : compared);
}

function showTrust({ status, reads_lips, profile, live }) {
  setText("ears", percent(status.audio_weight));
  setText("lips", percent(1 - Math.round(100 * status.audio_weight) / 100));
  $("trust-ears").style.width = percent(status.audio_weight);
  setText("trust-note", reads_lips
    ? `${profile ? `It knows ${profile}'s lips. ` : ""}Turn up the crowd and watch the lips take over.`
    : `Ears only: lips count ${live ? "once you have taught it yours" : "with a profile or a trained model"}.`);
}

// Words

let phrases = [], firstPhrase = 0, wordless = 0;
const PHRASES_SHOWN = 7, RESULTS_SHOWN = 8;

function showPhrases() {
  const next = [...phrases, ...phrases].slice(firstPhrase, firstPhrase + Math.min(PHRASES_SHOWN, phrases.length));
  $("phrases").replaceChildren(...next.map((phrase) => element("li", "", phrase)));
  $("more").hidden = phrases.length <= PHRASES_SHOWN;
}

function showHeard(title, text, kind) {
  setText("heard-title", title);
  setText("heard", text);
  $("heard").className = `large ${kind}`;
}

function showEvent(event) {
  if (event.type === "partial") return event.text && showHeard("Hearing", event.text, "partial");
  if (event.type === "wake") return showHeard("Listening", event.text, "partial");
  if (event.type === "error") return addResult("rejected", event.message, "", []);
  if (event.type === "rejected") {
    const reason = element("span", "reason", event.reason);
    if (event.text || $("heard").matches(".partial")) showHeard("Ignored", event.reason, "rejected");
    if (event.text) return addResult("rejected", `Closest phrase: ${event.text}`, "ignored", [reason]);
    // A crowd gives many of these, so one entry counts them.
    const last = $("results").querySelector(".wordless:first-child");
    wordless = last ? wordless + 1 : 1;
    last?.remove();
    return addResult("rejected wordless", "Nothing like a phrase", wordless > 1 ? `ignored ${wordless} times` : "ignored", [reason]);
  }
  noteVoiceLevel();
  showHeard("Understood", event.text, "final");
  const detail = [
    event.speaker?.name,
    `${percent(event.confidence)} sure`,
    event.audio_weight < 0.995 && `lips ${percent(1 - event.audio_weight)}`,
  ];
  const slots = Object.entries(event.slots).map(([name, value]) => element("span", "slot", `${name}: ${value}`));
  const intent = event.intent ? [element("span", "intent", event.intent)] : [];
  addResult("final", event.text, detail.filter(Boolean).join(" · "), [...intent, ...slots]);
}

function addResult(kind, text, detail, tags) {
  const line = element("div", "ends", element("span", "text", text), element("span", "note detail", detail));
  $("results").prepend(element("li", `card ${kind}`, line, element("div", "tags", ...tags)));
  $("results").children[RESULTS_SHOWN]?.remove();
}

// Enrolment

function showLesson({ lesson, live, reads_lips, status }) {
  const busy = ["reading", "training"].includes(lesson?.step), sees = status.camera === "ok";
  $("lesson").hidden = !lesson;
  $("speech").hidden = $("suggestions").hidden = busy;
  $("enrol").hidden = !live || Boolean(lesson);
  setText("enrol-title", !sees ? "Teach it your voice" : reads_lips ? "Teach it another face" : "Teach it your lips");
  setText("enrol-note", "Read some phrases aloud in a quiet room. No sound or picture is kept.");
  if (!lesson) return;
  const [title, text] = {
    reading: [`Read aloud · ${lesson.done + 1} of ${lesson.total}`, lesson.prompt],
    training: ["Learning", "This can take half a minute…"],
    done: ["Enrolled", `Hello, ${lesson.name}. ${reads_lips ? "Now add some noise." : "Say something."}`],
    failed: ["Not enrolled", "That did not work."],
  }[lesson.step];
  setText("lesson-title", title);
  setText("prompt", text ?? "");
  setText("lesson-note", lesson.step === "done" ? `This page now uses the profile. ${lesson.note}` : lesson.note);
  setText("lesson-close", busy ? "Cancel" : "Close");
  $("lesson-close").hidden = lesson.step === "training";
  $("lesson-note").classList.toggle("retake", lesson.step !== "done");
  Object.assign($("lesson-progress"), { max: lesson.total || 1, value: lesson.done, hidden: !busy });
}

// Wiring

function showState(text, on) {
  setText("state", text);
  $("state").classList.toggle("on", on);
}

function showScene(scene) {
  const { status, live } = scene, hears = ["ok", "off"].includes(status.microphone);
  showState(!live ? `Replaying ${status.source.split(/[\\/]/).pop()}` : hears ? "Listening" : "No sound", hears);
  if ($("problems").textContent !== status.problems.join(""))
    $("problems").replaceChildren(...status.problems.map((problem) => element("li", "", problem)));
  showCamera(scene);
  showLevels();
  showTrust(scene);
  showLesson(scene);
}

function greet(hello) {
  phrases = hello.phrases;
  $("noise").value = hello.noise ?? $("noise").min;
  $("results").replaceChildren();
  showPhrases();
  showNoise();
}

// Requests go one at a time, so the slider's last position is the one that stays.
let noiseSent = Promise.resolve();
$("noise").oninput = () => {
  showNoise();
  noiseSent = noiseSent.then(() => post("noise", { level: noiseLevel() })).catch(() => {});
};
$("more").onclick = () => {
  firstPhrase = (firstPhrase + PHRASES_SHOWN) % phrases.length;
  showPhrases();
};
$("enrol").onsubmit = async (submit) => {
  submit.preventDefault();
  $("start").disabled = true;
  setText("enrol-error", "Getting ready…");
  const reply = await post("enrol", { name: $("name").value }).catch(() => null);
  setText("enrol-error", !reply ? "The demo has stopped." : reply.ok ? "" : await reply.text());
  $("start").disabled = false;
};
$("lesson-close").onclick = () => post("enrol", { name: null });

// Only the newest picture and scene are drawn, so a slow or hidden page never falls behind.
let due = {};
function draw() {
  const { view, scene } = due;
  due = {};
  if (view) showView(view);
  if (scene) showScene(scene);
}

const stream = new EventSource("stream");
const on = (kind, handle) => stream.addEventListener(kind, (message) => handle(JSON.parse(message.data)));
on("hello", greet);
on("event", showEvent);
on("view", (view) => (due.view = view));
on("scene", (scene) => {
  noteLevel(scene.level);
  if (!due.scene) requestAnimationFrame(draw);
  due.scene = scene;
});
stream.onerror = () => {
  due = {};
  showState("Stopped", false);
};
