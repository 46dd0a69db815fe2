import { startModelsTab } from "./models-tab.js";
import { startMonitorTab } from "./monitor-tab.js";
import { startTableTab } from "./table-tab.js";
import { startTabs } from "./tabs.js";

startTableTab();
startMonitorTab();
startModelsTab();
startTabs(); // Last, since the tab that it opens must be listening.
