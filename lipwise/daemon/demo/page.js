"use strict";
// Everything from the daemon goes into the page as text, never as markup.

const $ = (id) => document.getElementById(id);
const style = getComputedStyle(document.body);
const [EARS, LIPS, NOISE, GOOD] = ["--ears", "--lips", "--noise", "--good"].map((name) => style.getPropertyValue(name));
const percent = (share) => `${Math.round(100 * share)}%`;
const post = (path, content, signal) => fetch(path, { method: "POST", body: JSON.stringify(content), signal });
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

let scene = null;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function button(text, label, onclick) {
  return Object.assign(element("button", "quiet", text), { ariaLabel: label, onclick });
}

function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

// Rebuilding what has not changed would take away the focus and the selection.
const built = {};
function changed(part, content) {
  const before = built[part];
  return (built[part] = JSON.stringify(content)) !== before;
}

// Asks for a change, one at a time for each card. A refusal is shown in the card's note.
async function request(noteId, path, content) {
  const card = $(noteId).closest(".card");
  if (card.ariaBusy === "true") return false;
  card.ariaBusy = "true";
  setText(noteId, "One moment…");
  const reply = await post(path, content).catch(() => null);
  setText(noteId, !reply || reply.ok ? "" : await reply.text());
  card.ariaBusy = "false";
  return Boolean(reply?.ok);
}

// Notices

const closedNotices = new Set();

function showProblems({ status }) {
  const problems = status.problems.filter((problem) => !closedNotices.has(problem));
  if (!changed("problems", problems)) return;
  const notice = (problem) =>
    element("li", "ends", element("span", "", problem), button("Close", "Close this notice", () => closedNotices.add(problem)));
  $("problems").replaceChildren(...problems.map(notice));
}

function showState(text, on) {
  setText("state", text);
  $("state").classList.toggle("on", on);
}

function showStopped(stopped) {
  if (!changed("stopped", stopped)) return;
  document.body.classList.toggle("stopped", stopped);
  for (const control of document.querySelectorAll("button, input, textarea")) control.disabled = stopped;
  const command = element("code", "", "lipwise demo");
  $("stopped").replaceChildren(...(stopped ? ["The demo has stopped. Run ", command, " again, and it opens a new page."] : []));
  if (!stopped) return showWaiting();
  showState("Stopped", false);
  showHeard("Stopped", "Nothing is being heard", "waiting");
  showPicture(false, "The camera is off.");
  showProblems({ status: { problems: [] } });
  $("enrolment").hidden = true;
}

// The camera

const image = new Image();
let preview = null;

async function loadPreview(newest) {
  await new Promise((resume) => Object.assign(image, { onload: resume, onerror: resume, src: newest.picture }));
  preview = newest;
  if (preview.mouth) $("mouth").src = preview.mouth;
}

function drawPreview({ command, live }) {
  const canvas = $("picture"), pen = canvas.getContext("2d"), { width, height } = image;
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  pen.setTransform(live ? -1 : 1, 0, 0, 1, live ? width : 0, 0); // People expect a mirror.
  pen.drawImage(image, 0, 0);
  pen.beginPath();
  for (const [x, y] of preview.corners) pen.lineTo(x * width, y * height);
  pen.closePath();
  Object.assign(pen, { strokeStyle: LIPS, lineWidth: width / 200, lineJoin: "round" });
  pen.stroke();
  if (command?.face) {
    const { face } = command;
    Object.assign(pen, { strokeStyle: GOOD, lineWidth: width / 120 });
    pen.strokeRect(face.left * width, face.top * height, face.width * width, face.height * height);
  }
}

function showPicture(sees, otherwise) {
  $("picture").hidden = $("face").hidden = !sees;
  $("no-picture").hidden = sees;
  $("mouth").hidden = !(sees && preview?.mouth);
  setText("no-picture", otherwise);
}

function showCamera({ status, live, picture, command }) {
  document.body.classList.toggle("live", live);
  if (preview && (scene.preview || changed("face", command?.face))) drawPreview(scene);
  showPicture(Boolean(picture) && (!live || status.camera === "ok"), `${live ? "No camera" : "No pictures"}. Lipwise works by ear.`);
  const following = preview?.mouth ? "Following the mouth" : "Looking for a face";
  setText("face", command?.face ? `${command.name ?? "This face"} spoke` : following);
  $("face").classList.toggle("spoke", Boolean(command?.face));
}

// Sound and trust

const BARS = 150, QUIETEST = -70;
const recent = [];

function showLevels({ level, noise }) {
  recent.push([level, noise.level]);
  if (recent.length > BARS) recent.shift();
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

const chosenNoise = () => ({
  kind: $("television").checked ? "television" : "crowd",
  level: $("noise").value === $("noise").min ? null : Number($("noise").value),
});

function describeNoise(level, voice) {
  if (level === null) return "off";
  if (voice === null) return level < -42 ? "faint" : level < -30 ? "moderate" : level < -18 ? "loud" : "very loud";
  const over = Math.round(level - voice);
  return over ? `${Math.abs(over)} dB ${over > 0 ? "louder" : "quieter"} than the voice` : "as loud as the voice";
}

function labelNoise() {
  setText("noise-text", ($("noise").ariaValueText = describeNoise(chosenNoise().level, scene?.command?.level ?? null)));
}

// A scene that was asked for before the daemon had this page's last move must not move the slider back.
let sendingNoise = false, noiseSentAt = 0;

async function sendNoise() {
  labelNoise();
  if (sendingNoise) return;
  sendingNoise = true;
  delete built.sent;
  while (changed("sent", chosenNoise())) await post("noise", chosenNoise()).catch(() => {});
  [sendingNoise, noiseSentAt] = [false, performance.now()];
}

function showNoise({ noise, askedAt }) {
  if (!sendingNoise && askedAt > noiseSentAt) {
    $("noise").value = noise.level ?? $("noise").min;
    $(noise.kind).checked = true;
  }
  labelNoise();
}

function showTrust({ command, reads_lips, own_lips, profile, picture }) {
  const ears = Math.round(100 * (command?.audio_weight ?? 1));
  setText("ears", command ? `${ears}%` : "");
  setText("lips", command ? `${100 - ears}%` : "");
  $("trust").classList.toggle("waiting", !command);
  $("trust-ears").style.width = `${ears}%`;
  const lips = !reads_lips ? "With these settings it reads no lips."
    : !picture ? "It sees no lips, so it goes by ear."
    : !own_lips ? "It reads anyone's lips, with no enrolment: a face that fits the sound gets an equal say."
    : `${profile ? `It knows ${profile}'s lips. ` : ""}Add noise, and the lips count for more.`;
  setText("trust-note", `${command ? "For the last command." : "Give a command to see."} ${lips}`);
}

// Words

const PHRASES_SHOWN = 7, RESULTS_SHOWN = 8;
const NO_PHRASE = "That is not one of the phrases";
const REASONS = {
  "not in grammar": NO_PHRASE,
  "incomplete": NO_PHRASE,
  "low confidence": "Not sure enough of what was said",
  "too long": "That went on too long for a command",
  "no sound": "The words could not be heard",
  "no face": "No face was in view",
  "mouth still": "No one in view was speaking",
  "lips disagree": "The lips did not say those words",
  "unknown voice": "That is not a voice that may give commands",
  "too little speech": "That was too short to tell whose voice it is",
  "interrupted": "That was cut off",
  "stale": "That was heard too late to act on",
};
let firstPhrase = 0;

function showPhrases({ examples, own_phrases, wake_phrase }) {
  if (changed("examples", examples)) {
    firstPhrase = 0;
    showWaiting();
  }
  const next = [...examples, ...examples].slice(firstPhrase, firstPhrase + Math.min(PHRASES_SHOWN, examples.length));
  if (changed("phrases", next)) $("phrases").replaceChildren(...next.map((phrase) => element("li", "", phrase)));
  if (changed("own", own_phrases) && own_phrases && document.activeElement !== $("own-text")) $("own-text").value = own_phrases;
  $("more").hidden = examples.length <= PHRASES_SHOWN;
  $("own-reset").hidden = !own_phrases;
  const wake = [wake_phrase ?? []].flat().map((phrase) => `“${phrase}”`).join(" or ");
  setText("wake", wake && `Begin with ${wake}.`);
}

function showHeard(title, text, kind) {
  setText("heard-title", title);
  setText("heard", text);
  $("heard").className = `large ${kind}`;
}

const showWaiting = () => showHeard("Listening", "Say one of the phrases below", "waiting");

function showEvent(event) {
  if (event.type === "partial") return event.text && showHeard("Hearing", event.text, "partial");
  if (event.type === "wake") return showHeard("Awake", event.text, "partial");
  if (event.type === "error") return addResult("rejected", event.message, "", []);
  (event.type === "final" ? showFinal : showRejected)(event);
}

function showRejected({ reason, text }) {
  const why = REASONS[reason] ?? reason;
  // Added talk is rejected all the time, and must not wipe out the command that got through it.
  const maybeAdded = scene.noise.level !== null && why === NO_PHRASE;
  if (!(maybeAdded && $("heard").matches(".final"))) showHeard("Ignored", why, "rejected");
  if (reason === "low confidence" && text) return addResult("rejected", `${why}. Closest phrase: “${text}”`, "ignored", []);
  const last = $("results").firstElementChild;
  if (last?.dataset.why !== why) return Object.assign(addResult("rejected", why, "ignored", []).dataset, { why, times: 1 });
  last.querySelector(".detail").textContent = `ignored ${++last.dataset.times} times`;
}

function whichFace({ left, width }) {
  const centre = scene.live ? 1 - left - width / 2 : left + width / 2;
  return `face ${centre < 0.38 ? "on the left" : centre > 0.62 ? "on the right" : "in the middle"}`;
}

function showFinal(event) {
  const text = event.written || event.text;
  showHeard("Understood", text, "final");
  const detail = [
    event.speaker?.name,
    event.face && whichFace(event.face),
    `${percent(event.confidence)} sure`,
    event.audio_weight < 0.995 && `lips ${percent(1 - event.audio_weight)}`,
  ];
  const slots = Object.entries(event.values).map(([name, value]) => element("span", "slot", `${name}: ${[value].flat().join(", ")}`));
  const intent = event.intent ? [element("span", "intent", event.intent)] : [];
  addResult("final", text, detail.filter(Boolean).join(" · "), [...intent, ...slots]);
}

function addResult(kind, text, detail, tags) {
  const line = element("div", "ends", element("span", "text", text), element("span", "note detail", detail));
  $("results").prepend(element("li", `card ${kind}`, line, element("div", "tags", ...tags)));
  $("results").children[RESULTS_SHOWN]?.remove();
  return $("results").firstElementChild;
}

// People

let enrolmentIsOurs = false;

async function enrol(name, again) {
  enrolmentIsOurs = await request("people-note", "enrol", { name, again });
  if (enrolmentIsOurs) $("name").value = "";
}

function profileRow({ name, parts, problem }, chosen, canEnrol) {
  const action = (text, onclick) => button(text, `${text} ${name}`, onclick);
  const holds = element("span", problem ? "note warning" : "note", ` ${problem || parts.join(" and ")}${chosen ? ", in use" : ""}`);
  const actions = [
    !problem && action(chosen ? "Stop using" : "Use", () => request("people-note", "use", { name: chosen ? null : name })),
    canEnrol && action("Redo", () => enrol(name, true)),
    action("Delete", () => confirm(`Delete the profile of ${name}? This cannot be undone.`) && request("people-note", "delete", { name })),
  ];
  return element("li", `ends ${chosen ? "chosen" : ""}`, element("span", "", element("b", "", name), holds), ...actions.filter(Boolean));
}

function showPeople({ profiles, profile, enrolment, status }) {
  const canEnrol = status.microphone !== "off", buttons = () => [...$("profiles").querySelectorAll("button")];
  $("people").hidden = Boolean(enrolment) || !(canEnrol || profiles.length);
  $("enrol").hidden = !canEnrol;
  const learns = status.camera === "ok" ? "names you and reads your lips better" : "knows your voice";
  setText("enrol-note", `Optional: read some phrases aloud in a quiet room, and it ${learns}. No sound or picture is kept.`);
  if (!changed("profiles", [profiles, profile, canEnrol])) return;
  const focused = buttons().indexOf(document.activeElement);
  $("profiles").replaceChildren(...profiles.map((listed) => profileRow(listed, listed.name === profile, canEnrol)));
  if (focused >= 0) (buttons()[focused] ?? $("name")).focus();
}

function showEnrolment({ enrolment }) {
  const card = $("enrolment"), busy = ["reading", "training"].includes(enrolment?.phase);
  const hadFocus = card.contains(document.activeElement);
  card.hidden = !enrolment;
  $("speech").hidden = $("suggestions").hidden = busy;
  if (!enrolment) return hadFocus && $("name").focus();
  const [title, text] = {
    reading: [`Read aloud · ${enrolment.done + 1} of ${enrolment.total}`, enrolment.prompt],
    training: ["Learning", "This can take half a minute…"],
    done: ["Enrolled", `Hello, ${enrolment.name}. This page now uses your profile.`],
    failed: ["Not enrolled", "That did not work."],
  }[enrolment.phase];
  setText("enrolment-title", title);
  setText("prompt", text ?? "");
  setText("enrolment-note", enrolment.note);
  setText("enrolment-close", busy ? "Cancel" : "Close");
  if (hadFocus && enrolment.phase === "training") card.focus({ preventScroll: true });
  $("enrolment-close").hidden = enrolment.phase === "training";
  $("enrolment-note").classList.toggle("warning", enrolment.phase !== "done");
  Object.assign($("enrolment-progress"), { max: enrolment.total || 1, value: enrolment.done, hidden: !busy });
  if (enrolmentIsOurs) {
    enrolmentIsOurs = false;
    card.focus({ preventScroll: true });
    $("watching").scrollIntoView({ block: "nearest" });
  }
}

// Wiring

function onSubmit(id, handle) {
  $(id).onsubmit = (submit) => (submit.preventDefault(), handle());
}

$("noise").oninput = $("kinds").onchange = sendNoise;
$("more").onclick = () => (firstPhrase = (firstPhrase + PHRASES_SHOWN) % scene.examples.length);
onSubmit("own-form", () => request("own-note", "phrases", { text: $("own-text").value }));
$("own-reset").onclick = async () => (await request("own-note", "phrases", { text: "" })) && $("own-text").focus();
onSubmit("enrol", () => enrol($("name").value, false));
$("enrolment-close").onclick = () => post("close", {}).catch(() => {});
$("enrolment").onkeydown = ({ key }) => key === "Escape" && $("enrolment-close").click();

function showScene() {
  const { status, live } = scene, hears = ["ok", "off", "muted"].includes(status.microphone);
  showState(!live ? `Replaying ${status.source.split(/[\\/]/).pop()}` : hears ? "Listening" : "No sound", hears);
  for (const show of [showProblems, showCamera, showLevels, showNoise, showTrust, showPhrases, showPeople, showEnrolment])
    show(scene);
  scene.events.forEach(showEvent);
}

async function follow() {
  const seen = { event: 0, picture: 0 };
  for (;;) {
    const askedAt = performance.now();
    const news = await post("scene", seen, AbortSignal.timeout(10_000)).then((reply) => reply.json()).catch(() => null);
    showStopped(!news);
    if (news) {
      scene = { ...news, askedAt };
      Object.assign(seen, { event: scene.events.at(-1)?.seq ?? seen.event, picture: scene.picture ?? 0 });
      if (scene.preview) await loadPreview(scene.preview);
      showScene();
    }
    await pause(askedAt + (news && !document.hidden ? 40 : 1000) - performance.now());
  }
}
follow();
