<qgis version="3.34">
  <pipe>
    <rasterrenderer type="paletted" band="1">
      <colorPalette>
        <paletteEntry value="1" label="meadow" color="#d9e0a3" alpha="255"/>
        <paletteEntry value="2" label="forest" color="#3f7d4e" alpha="255"/>
        <paletteEntry value="3" label="heath" color="#b79b7d" alpha="255"/>
        <paletteEntry value="4" label="rock" color="#d5d5d5" alpha="255"/>
        <paletteEntry value="5" label="water" color="#7fb2d6" alpha="255"/>
      </colorPalette>
    </rasterrenderer>
  </pipe>
</qgis>
