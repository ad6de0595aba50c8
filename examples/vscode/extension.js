// Starts `clcheck server` for kernel files and their hosts.

const path = require("path");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

// VS Code takes a file's semantic tokens and its rename from one server alone. In a host file, they
// are for that language's own server to give.
function keepToKernels(kernels) {
  for (const method of ["textDocument/semanticTokens", "textDocument/rename"]) {
    const feature = client.getFeature(method);
    const initialize = feature.initialize.bind(feature);
    feature.initialize = (capabilities) => initialize(capabilities, kernels);
  }
}

async function start() {
  const settings = vscode.workspace.getConfiguration("clcheck");
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
  const program = settings.get("path");
  const command = folder && /[\\/]/.test(program) ? path.resolve(folder, program) : program;
  const hosts = settings.get("hostLanguages").map((language) => ({ language, scheme: "file" }));
  const kernels = ["file", "untitled"].map((scheme) => ({ language: "opencl", scheme }));

  client = new LanguageClient(
    "clcheck",
    { command, args: ["server"], options: { cwd: folder } },
    { documentSelector: [...kernels, ...hosts] },
  );
  keepToKernels(kernels);
  try {
    await client.start();
  } catch (error) {
    vscode.window.showErrorMessage(
      `Could not start "${command} server". Install clcheck, or set "clcheck.path". ${error}`,
    );
  }
}

async function deactivate() {
  if (client?.isRunning()) await client.stop();
}

async function restart() {
  await deactivate();
  await start();
}

function activate(context) {
  context.subscriptions.push(
    vscode.commands.registerCommand("clcheck.restart", restart),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("clcheck")) restart();
    }),
  );
  return start();
}

module.exports = { activate, deactivate };
