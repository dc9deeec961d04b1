"""What a user does in the QGIS desktop, played in QGIS's own Python with no screen.

python desktop.py FUNCTION ARGUMENT... prints what the function returns, as JSON.
"""

import json
import os
import sys
import time
from pathlib import Path

from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsFeatureRequest,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsPalettedRasterRenderer,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsRasterLayer,
    QgsRasterRange,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEventLoop, QSize, QUrl
from qgis.PyQt.QtGui import QColor


def start():
    app = QgsApplication([], True)
    app.initQgis()
    sys.path.append(f"{os.environ['QGIS_CUSTOM_CONFIG_PATH']}/profiles/default/python/plugins")
    import geossf_qgis
    from processing.core.Processing import Processing

    Processing.initialize()
    plugin = geossf_qgis.classFactory(None)
    plugin.initGui()
    return app, plugin


def run(tool, feedback=None, **inputs):
    """As the dialog does: work in another thread, then load the results into the project."""
    from processing.gui.Postprocessing import handleAlgorithmResults

    algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"geossf:{tool}")
    context, feedback = QgsProcessingContext(), feedback or QgsProcessingFeedback()
    context.setProject(QgsProject.instance())
    task = QgsProcessingAlgRunnerTask(algorithm, inputs, context, feedback)
    loop, outcome = QEventLoop(), {}
    task.executed.connect(lambda ok, outputs: (outcome.update(outputs, ok=ok), loop.quit()))
    QgsApplication.taskManager().addTask(task)
    loop.exec()
    if outcome["ok"]:
        assert handleAlgorithmResults(algorithm, context, feedback)
    return outcome | {"log": feedback.textLog()}


def loaded(layer):
    assert layer.isValid(), layer.source()
    return QgsProject.instance().addMapLayer(layer)


def text_layer(path):
    address = QUrl.fromLocalFile(path).toString(QUrl.ComponentFormattingOption.FullyEncoded)
    options = "type=csv&detectTypes=yes&xField=longitude&yField=latitude&crs=EPSG:4326"
    return loaded(QgsVectorLayer(f"{address}?{options}", "collars", "delimitedtext"))


def in_memory(source, name):
    layer = QgsVectorLayer(source).materialize(QgsFeatureRequest())
    layer.setName(name)
    return loaded(layer)


def described(layer):
    renderer = layer.renderer()
    legend = (
        [label for label, _ in renderer.legendSymbologyItems()]
        if isinstance(layer, QgsRasterLayer)
        else [item.label() for item in renderer.legendSymbolItems()]
    )
    about = {"name": layer.name(), "crs": layer.crs().authid()}
    return about | {"renderer": renderer.type(), "legend": legend}


def draw(layers, path, size=700):
    settings = QgsMapSettings()
    settings.setLayers(layers)
    settings.setDestinationCrs(layers[-1].crs())
    settings.setExtent(settings.fullExtent())
    settings.setOutputSize(QSize(size, size))
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    assert job.renderedImage().save(path)


def open_file(source, picture):
    layer = loaded((QgsRasterLayer if source.endswith(".tif") else QgsVectorLayer)(source))
    draw([layer], picture)
    return described(layer)


def open_files(folder, *sources):
    return [open_file(source, f"{folder}/{k}.png") for k, source in enumerate(sources)]


def dialogs():
    from processing.gui.AlgorithmDialog import AlgorithmDialog

    tools = QgsApplication.processingRegistry().providerById("geossf").algorithms()
    return {tool.name(): [*AlgorithmDialog(tool.create()).mainWidget().wrappers] for tool in tools}


def steps_of_some_fixes(source, folder):
    """A filter keeps the females, and a selection their first month."""
    outcomes = {}
    kinds = {
        "file": loaded(QgsVectorLayer(source, "fixes")),
        "memory": in_memory(source, "fixes"),
        "text": text_layer(str(Path(source.partition("|")[0]).with_name("collars.csv"))),
    }
    for kind, layer in kinds.items():
        assert layer.setSubsetString("sex = 'f'")
        layer.selectByExpression("time < to_datetime('2024-06-07T02:00:00Z')")
        selected = QgsProcessingFeatureSourceDefinition(layer.id(), True)
        outcomes[kind] = run("steps", TRACK=selected, EVERY="4h", OUTPUT=f"{folder}/{kind}.gpkg")
    layer.removeSelection()
    outcomes["none"] = run("steps", TRACK=selected, OUTPUT=f"{folder}/none.gpkg")
    return outcomes


def steps_of_a_file(path, out, zone):
    layer = text_layer(path) if path.endswith(".csv") else loaded(QgsVectorLayer(path, "fixes"))
    return run("steps", TRACK=layer.id(), TZ=zone, EVERY="1h", OUTPUT=out)


def extract_with_project_settings(folder, out):
    """The files lack what the user has set by hand: a CRS, NoData, and the labels of classes."""
    track = loaded(QgsVectorLayer(f"{folder}/fixes.gpkg", "fixes"))
    track.setCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
    cover = loaded(QgsRasterLayer(f"{folder}/codes.tif", "land cover"))
    names = ["<open> & dry", "forêt", "heath", "rock", "water"]
    classes = [QgsPalettedRasterRenderer.Class(k, QColor(), n) for k, n in enumerate(names, 1)]
    cover.setRenderer(QgsPalettedRasterRenderer(cover.dataProvider(), 1, classes))
    height = loaded(QgsRasterLayer(f"{folder}/misplaced.tif", "30 m height"))
    height.setCrs(cover.crs())
    wooded = loaded(QgsRasterLayer(f"{folder}/codes.tif", "wooded"))
    wooded.dataProvider().setUserNoDataValue(1, [QgsRasterRange(1, 1), QgsRasterRange(3, 5)])
    stack = loaded(QgsRasterLayer(f"{folder}/stack.tif", "stack"))
    rasters = [layer.id() for layer in (cover, height, wooded, stack)]
    return run("extract", TRACK=track.id(), RASTERS=rasters, OUTPUT=out)


def fit_with_temporary_layers(fixes, land, out):
    import processing

    copy = {"INPUT": f"{land}/elevation.tif", "OUTPUT": "TEMPORARY_OUTPUT"}
    temporary = processing.run("gdal:translate", copy)["OUTPUT"]
    names = "forest", "cover"
    rasters = [QgsRasterLayer(f"{land}/{name}.tif", name) for name in names]
    rasters.append(QgsRasterLayer(temporary, "elevation"))
    feedback, progress = QgsProcessingFeedback(), []
    feedback.progressChanged.connect(progress.append)
    outcome = run(
        "fit_ssf",
        feedback,
        TRACK=in_memory(fixes, "fixes").id(),
        RASTERS=[loaded(layer).id() for layer in rasters],
        DISTANCES=[in_memory(f"{land}/roads.gpkg", "study — roads").id()],
        FORMULA="elevation + cover + roads + sl_:forest_start",
        EVERY="4h",
        OUTPUT=out,
    )
    Path(temporary).unlink()
    group = QgsProject.instance().layerTreeRoot().findGroup(Path(out).name)
    layers = [described(node.layer()) for node in group.findLayers()] if group else []
    return outcome | {"progress": progress, "layers": layers}


def load_home_ranges(fixes, out):
    project = QgsProject.instance()
    outcome = run("domain", TRACK=fixes, OUTPUT=QgsProcessingOutputLayerDefinition(out, project))
    assert outcome["ok"], outcome["log"]
    return [described(layer) for layer in project.mapLayers().values()]


def cancel_a_fit(fixes, land, out):
    feedback, pressed = QgsProcessingFeedback(), []

    def cancel(percent):
        if percent >= 15 and not pressed:
            pressed.append(time.monotonic())
            feedback.cancel()

    feedback.progressChanged.connect(cancel)
    inputs = {"TRACK": fixes, "LAYERS": land, "FORMULA": "forest", "EVERY": "4h"}
    outcome = run("fit_ssf", feedback, **inputs, VALIDATE=True, OUTPUT=out)
    try:
        os.waitpid(-1, os.WNOHANG)
        children = True
    except ChildProcessError:
        children = False
    return outcome | {"seconds": time.monotonic() - pressed[0], "children": children}


if __name__ == "__main__":
    running = start()
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])), flush=True)
    QgsProject.instance().clear()
    os._exit(0)  # PyQGIS may crash while Python frees its objects
