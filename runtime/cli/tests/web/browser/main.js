// The browser tests. `cargo test -p tenon-cli --test web` builds what they need and runs this.
// With SCREENSHOTS naming a folder, they leave a picture of each state there.

import "./weather.js";
import "./chat.js";
import "./crashes.js";
import "./drafts.js";
import "./prompts.js";
import "./cards.js";
import "./reading.js";
import "./chinese.js";
import "./views.js";
import "./plugins.js";
import "./work.js";
import "./delegation.js";
import "./hooks.js";
import "./long.js";
import "./markdown.js";
import "./list.js";
import "./settings.js";
