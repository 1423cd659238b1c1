//! Headless Chromium, driven through its DevTools pipe.

use std::fs::File;
use std::io::Write;
use std::process::Command;

use serde_json::{Value, json};

use super::{Process, Scratch, eventually, eventually_eq, require_program, run};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --remote-debugging-pipe --user-data-dir=profile";

pub struct Browser {
    chromium: Process,
    commands: File,
    calls: u64,
    session: Option<Value>,
    _home: Scratch,
}

impl Browser {
    /// None to skip the test.
    pub fn open(url: &str) -> Option<Self> {
        let (program, home) = (require_program("chromium")?, Scratch::default());
        run(Command::new("mkfifo").arg(home.join("commands"))).success();
        // For reading too, or opening would wait for the other end.
        let commands = File::options()
            .read(true)
            .write(true)
            .open(home.join("commands"))
            .unwrap();
        let mut command = Command::new("sh");
        command
            .args(["-c", r#"exec "$@" 3<commands 4>&1 >&2"#, "sh"])
            .arg(program)
            .args(FLAGS.split_whitespace());
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let chromium = Process::spawn(command.arg("about:blank").current_dir(&*home).env("HOME", &*home));
        let mut browser = Self {
            chromium,
            commands,
            calls: 0,
            session: None,
            _home: home,
        };
        let tab = browser.call("Target.createTarget", json!({ "url": url }))["result"]["targetId"].take();
        let mut attached = browser.call("Target.attachToTarget", json!({ "targetId": tab, "flatten": true }));
        browser.session = Some(attached["result"]["sessionId"].take());
        Some(browser)
    }

    /// The value of a JavaScript expression. Null if it throws, or while the tab navigates.
    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.call("Runtime.evaluate", json!({ "expression": expression }))["result"]["result"]["value"].take()
    }

    pub fn set_size(&mut self, width: u32, height: u32) {
        let size = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", size);
        eventually_eq("the window's width", || self.evaluate("innerWidth"), width);
    }

    /// `Tab` or `Enter`.
    pub fn press(&mut self, key: &str) {
        let code = if key == "Tab" { 9 } else { 13 };
        for event in ["keyDown", "keyUp"] {
            let event = json!({ "type": event, "key": key, "code": key, "windowsVirtualKeyCode": code });
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    /// Waits until the element is visible and has these words.
    #[track_caller]
    pub fn wait_for_text(&mut self, selector: &str, words: &str) {
        let script = format!("(e => e.checkVisibility() && e.innerText)(document.querySelector({selector:?}))");
        let accept = |text: &Value| text.as_str().is_some_and(|text| text.contains(words));
        eventually(&format!("{words:?} in {selector}"), || self.evaluate(&script), accept);
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut message = json!({ "id": self.calls, "method": method, "params": parameters });
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        write!(self.commands, "{message}\0").unwrap();
        let answer = || {
            assert!(self.chromium.is_running(), "Chromium has ended");
            let said = self.chromium.stdout();
            said.rsplit('\0')
                .flat_map(serde_json::from_str::<Value>)
                .find(|answer| answer["id"] == self.calls)
        };
        eventually(&format!("an answer to {method}"), answer, Option::is_some).unwrap()
    }
}
